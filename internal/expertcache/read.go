package expertcache

import (
	"slices"
	"time"

	"github.com/bigmoe/bigmoe/internal/sys/flash"
)

// Poll takes in finished reads and starts those that are due. With nothing to
// do it costs a few loads, so compute threads call it between pieces of work.
func (c *Cache) Poll() {
	if c.disk.Ready() && c.reaping.TryLock() {
		c.reap(false)
		c.reaping.Unlock()
	}
	if c.backlog.Load() && c.starting.TryLock() {
		c.startReads()
		c.starting.Unlock()
	}
}

// Changes counts the times that Data or Err may have changed.
func (c *Cache) Changes() uint32 { return c.changes.Load() }

// Wait sleeps until Changes differs from seen, or for a short while.
func (c *Cache) Wait(seen uint32) {
	c.reaping.Lock() // one thread sleeps in the disk, and the others here
	if c.Changes() == seen {
		c.reap(true)
	}
	c.reaping.Unlock()
	c.Poll()
}

func (c *Cache) reap(wait bool) {
	if c.done = c.disk.Reap(c.done[:0], wait); len(c.done) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.done {
		e := &c.entries[r.Tag]
		c.inFlight--
		c.note(e)
		e.state = loaded
		if r.Err != nil {
			if e.wanted && e.guessed { // it began before it was wanted, perhaps while the disk was still failing
				e.wanted, c.wanted = false, slices.Insert(c.wanted, c.next, e)
			} else if e.wanted {
				c.err.CompareAndSwap(nil, new(r.Err))
			}
			e.class.free = append(e.class.free, e.slot)
			e.slot, e.state, e.expected = nil, absent, false
		}
		e.settle()
	}
	c.changes.Add(1)
	c.backlog.Store(true)
}

func (c *Cache) startReads() {
	c.due = c.collectDue(c.due[:0])
	for _, r := range c.due {
		for i := 0; c.config.Poison && i < len(r.Buf); i++ {
			r.Buf[i] = 0xff // a NaN in every float format
		}
	}
	c.disk.Submit(c.due...) // a system call, so not under the lock
}

func (c *Cache) collectDue(due []*flash.Read) []*flash.Read {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.backlog.Store(false)
	for ; c.next < len(c.wanted); c.next++ {
		e := c.wanted[c.next]
		if e.state != absent {
			c.adopt(e)
			c.changes.Add(1)
			continue
		}
		if c.inFlight >= max(c.config.Window, c.ahead) || !c.assign(e) {
			return due
		}
		e.wanted, e.early, e.guessed, due = true, false, false, append(due, &e.read)
	}
	for ; c.guessed < len(c.guesses) && c.inFlight < c.ahead; c.guessed++ {
		e := c.guesses[c.guessed]
		if e.state != absent {
			continue
		}
		if !e.class.roomForGuess() || !c.assign(e) {
			return due
		}
		e.expected, e.early, e.guessed, due = true, true, true, append(due, &e.read)
	}
	return due
}

// assign gives an absent slice a slot and prepares its read. The read covers
// whole pages and the slice keeps the file's misalignment, so nothing is copied.
func (c *Cache) assign(e *entry) bool {
	slot, ok := e.class.take()
	if !ok {
		return false
	}
	b := &c.banks[e.bank]
	e.slot, e.state, e.asked = slot, reading, time.Now()
	e.read, e.start = flash.Cover(b.File, slot, b.Offset+int64(e.expert)*b.Size, b.Size, c.config.Align)
	e.read.Tag = int32(c.first[e.bank]) + e.expert
	e.settle()
	c.inFlight++
	c.stats.ReadBytes += b.Size
	return true
}
