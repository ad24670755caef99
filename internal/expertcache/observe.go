package expertcache

import (
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
)

// Stats are counted from the cache's creation.
type Stats struct {
	WantedBytes int64 // demanded
	HitBytes    int64 // of those, cached with no read for this use
	EarlyBytes  int64 // of those, read or being read on a guess
	ReadBytes   int64 // from the disk, wrong guesses included
	Size        int64 // of the slots now in use
}

// Stats returns the counters.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	for _, k := range c.classes {
		stats.Size += k.stride * int64(k.slots)
	}
	return stats
}

// Residency returns where a slice is.
func (c *Cache) Residency(key Key) base.Residency {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch e := &c.entries[key]; {
	case e.state == absent:
		return base.Missing
	case e.early:
		return base.Early
	}
	return base.Held
}

// Activities returns the activity of each of a bank's slices.
func (c *Cache) Activities(bank int) []base.Activity {
	activities := make([]base.Activity, c.banks[bank].Experts)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range activities {
		switch e := &c.entries[c.Key(bank, i)]; {
		case e.usedIn == c.batch && e.hit:
			activities[i] = base.Hit
		case e.usedIn == c.batch:
			activities[i] = base.Fetched
		case e.state == loaded:
			activities[i] = base.Cached
		}
	}
	return activities
}

// Fetches returns the reads that have finished since it was last called, and
// goes on noting them if keep is set. Each has its bank for a Layer.
func (c *Cache) Fetches(keep bool) (fetches []base.Read) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fetches, c.fetches, c.noting = c.fetches, nil, keep
	return fetches
}

func (c *Cache) note(e *entry) {
	if c.noting {
		c.fetches = append(c.fetches, base.Read{
			Layer: int(e.bank), Expert: int(e.expert), Guess: e.guessed, Offset: e.read.Offset + e.start,
			Size: c.banks[e.bank].Size, Read: int64(len(e.read.Buf)), Latency: time.Since(e.asked),
		})
	}
}
