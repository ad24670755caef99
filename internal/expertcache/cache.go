// Package expertcache keeps the most used expert slices in a bounded set of
// slots and decides the order in which the others are read. It knows nothing
// of llama.cpp.
package expertcache

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/sys/flash"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
	"github.com/bigmoe/bigmoe/internal/sys/spin"
)

// Config sizes a cache.
type Config struct {
	Bytes  int64 // raised to the least of Range, lowered to the most
	Align  int64
	Window int  // reads in flight
	Poison bool // for tests: overwrite a slot before it is reused
}

// A Disk runs reads in the background, as flash.Queue does.
type Disk interface {
	Submit(...*flash.Read)
	Ready() bool
	Reap(done []*flash.Read, wait bool) []*flash.Read
}

// A Key names one expert's slice of one bank.
type Key int32

// A Demand asks for a slice, and says how much this use counts.
type Demand struct {
	Key    Key
	Weight float64
}

// Cache holds expert slices for all layers.
//
// The caller Wants a layer's slices in the order it will use them, polls Data
// for each, and Releases each when done. Wanted slices are read first and in
// that order, so any cache with one slot of each size makes progress. Expected
// slices are read only when no wanted one waits, and take a slot only when
// their read starts, so a guess that is withdrawn in time costs nothing.
//
// It has no thread of its own: reads start and finish inside Poll and Wait.
// All methods are safe for concurrent use.
type Cache struct {
	config  Config
	disk    Disk
	memory  offheap.Block
	banks   []Bank
	first   []Key // of each bank
	entries []entry
	classes []class

	mu       spin.Mutex
	unit     float64  // what a use counts now
	wanted   []*entry // demands that wait for a slot or a turn, from next on
	next     int
	guesses  []*entry
	guessed  int // guesses before this one are dealt with
	ahead    int // reads that may be in flight when a guess starts
	inFlight int
	stats    Stats
	batch    uint32 // counts calls of Advance
	fetches  []base.Read
	noting   bool

	starting sync.Mutex
	due      []*flash.Read
	reaping  sync.Mutex
	done     []*flash.Read
	changes  atomic.Uint32
	backlog  atomic.Bool // a read could start
	err      atomic.Pointer[error]
}

type state uint8

const (
	absent state = iota
	reading
	loaded
)

type entry struct {
	class            *class
	bank, expert     int32
	state            state
	wanted, expected bool
	pinned           bool
	early            bool // read on a guess and not used since
	listed           bool // in class.filled
	guessed, hit     bool // how its last read began, and how its last use was served
	usedIn           uint32
	asked            time.Time
	uses             float64
	slot             []byte
	start            int64 // of the slice in its slot
	read             flash.Read
	data             atomic.Pointer[byte] // the slice, while it is loaded and wanted
}

// New reserves the cache's memory without touching it.
func New(banks []Bank, disk Disk, config Config) (*Cache, error) {
	return newIn(offheap.Alloc, banks, disk, config)
}

func newIn(allocate func(int64) (offheap.Block, error), banks []Bank, disk Disk, config Config) (*Cache, error) {
	c := &Cache{config: config, disk: disk, banks: banks, entries: make([]entry, 0, countSlices(banks)), unit: 1, batch: 1}
	shares, shareOf := divide(banks, config.Align, config.Bytes)
	var size int64
	for _, s := range shares {
		size += s.stride * s.slots
	}
	var err error
	if c.memory, err = allocate(size); err != nil {
		return nil, err
	}
	rest := c.memory.Bytes
	for _, s := range shares {
		k := class{stride: s.stride, memory: rest[:s.stride*s.slots], free: make([][]byte, 0, s.slots), filled: make(byUses, 0, s.slots)}
		k.grow(int(s.slots))
		rest = rest[len(k.memory):]
		c.classes = append(c.classes, k)
	}
	for i, b := range banks {
		c.first = append(c.first, Key(len(c.entries)))
		for expert := range b.Experts {
			c.entries = append(c.entries, entry{class: &c.classes[shareOf[i]], bank: int32(i), expert: int32(expert)})
		}
	}
	return c, nil
}

// Close frees the slots. The disk must be closed first.
func (c *Cache) Close() { c.memory.Free() }

// Memory returns all slots as one range.
func (c *Cache) Memory() []byte { return c.memory.Bytes }

// Key returns the key of an expert's slice.
func (c *Cache) Key(bank, expert int) Key { return c.first[bank] + Key(expert) }

// Want asks for slices that are not wanted already.
func (c *Cache) Want(demands []Demand) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted, c.next = slices.Delete(c.wanted, 0, c.next), 0
	for _, d := range demands {
		e := &c.entries[d.Key]
		e.uses, e.usedIn, e.hit = e.uses+d.Weight*c.unit, c.batch, false
		c.stats.WantedBytes += c.banks[e.bank].Size
		// One slot stays out of reach, or slices wanted last could fill them all.
		if e.pinned && e.class.hasUnpinned() || e.state == loaded && e.class.pinned < e.class.slots-1 {
			c.adopt(e)
			continue
		}
		c.wanted = append(c.wanted, e)
	}
	c.backlog.Store(true)
}

// adopt serves a demand with a slice that already has a slot.
func (c *Cache) adopt(e *entry) {
	if e.hit = !e.early; e.hit {
		c.stats.HitBytes += c.banks[e.bank].Size
	} else {
		c.stats.EarlyBytes += c.banks[e.bank].Size
	}
	e.wanted, e.early = true, false
	e.settle()
}

// Expect replaces the guesses, likeliest first. Those that are cached are kept
// from eviction, and the others read while fewer than ahead reads are in flight.
func (c *Cache) Expect(keys []Key, ahead int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.guesses {
		e.expected = false
		e.settle()
	}
	c.guesses, c.guessed, c.ahead = c.guesses[:0], 0, min(ahead, flash.MaxInFlight)
	for _, key := range keys {
		e := &c.entries[key]
		c.guesses = append(c.guesses, e)
		if e.state == reading && e.class.hasUnpinned() || e.state == loaded && e.class.roomForGuess() {
			e.expected = true
			e.settle()
		}
	}
	c.backlog.Store(true)
}

func (k *class) roomForGuess() bool { return k.pinned < k.slots/2 }

// hasUnpinned is false when, for one, the reads of an abandoned batch fill every slot.
func (k *class) hasUnpinned() bool { return k.pinned < k.slots }

// Data returns a wanted slice, or nil while it is not there. It takes no lock.
func (c *Cache) Data(key Key) unsafe.Pointer { return unsafe.Pointer(c.entries[key].data.Load()) }

// Release ends the use of a slice that Data returned.
func (c *Cache) Release(key Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := &c.entries[key]
	e.wanted = false
	e.settle()
	if c.next < len(c.wanted) {
		c.backlog.Store(true)
	}
}

// Err returns the failure of a wanted read, until Abandon.
func (c *Cache) Err() error {
	if err := c.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Abandon withdraws every demand and guess after a failed or cancelled batch.
func (c *Cache) Abandon() {
	c.Expect(nil, 0)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted, c.next = c.wanted[:0], 0
	for i := range c.entries {
		if e := &c.entries[i]; e.wanted {
			e.wanted, e.early, e.guessed = false, e.state == reading, true
			e.settle()
		}
	}
	c.err.Store(nil)
}
