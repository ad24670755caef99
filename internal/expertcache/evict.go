package expertcache

import (
	"container/heap"
	"math"
)

// halfLife is the number of tokens after which a use counts half. LRU was
// rejected: a model visits its layers in a cycle, so LRU never hits once the
// cache is smaller than one token's experts.
const halfLife = 12

// Weight returns what a use counts when age later tokens share its batch, so
// that a prompt leaves the cache as decoding it token by token would.
func Weight(age int) float64 { return math.Exp2(-float64(age) / halfLife) }

// Advance ages every use by a batch of tokens. It makes new uses count more
// instead of old ones less, which keeps the heaps in order.
func (c *Cache) Advance(tokens int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	const ceiling = 1e100
	c.batch++
	c.unit /= Weight(min(tokens, 64*halfLife))
	if c.unit > ceiling {
		c.unit /= ceiling
		for i := range c.entries {
			c.entries[i].uses /= ceiling
		}
		for _, k := range c.classes {
			for i := range k.filled {
				k.filled[i].uses /= ceiling
			}
		}
	}
}

// A class is the slots of one size.
type class struct {
	memory []byte
	stride int64
	slots  int      // in use, from the start of memory
	pinned int      // slots that are wanted, expected or being read
	free   [][]byte // slots with nothing in them, the next to use last
	// filled has every loaded slice that is not pinned. It is mended only when
	// a victim is needed, so a hit, which every thread waits for, costs no heap work.
	filled byUses
}

// take returns a slot, evicting the least used slice if it must.
func (k *class) take() (slot []byte, ok bool) {
	if n := len(k.free); n > 0 {
		slot, k.free = k.free[n-1], k.free[:n-1]
		return slot, true
	}
	for len(k.filled) > 0 {
		top := &k.filled[0]
		e := top.entry
		if !e.pinned && top.uses < e.uses {
			top.uses = e.uses
			heap.Fix(&k.filled, 0)
			continue
		}
		heap.Pop(&k.filled)
		if e.listed = false; !e.pinned {
			slot, e.slot, e.state = e.slot, nil, absent
			return slot, true
		}
	}
	return nil, false
}

// settle files an entry as pinned, evictable or neither, after any change to it.
func (e *entry) settle() {
	k := e.class
	pin := e.state == reading || e.state == loaded && (e.wanted || e.expected)
	if pin != e.pinned {
		if e.pinned = pin; pin {
			k.pinned++
		} else {
			k.pinned--
		}
	}
	if e.state == loaded && !pin && !e.listed {
		e.listed = true
		heap.Push(&k.filled, e)
	}
	var data *byte
	if e.state == loaded && e.wanted {
		data = &e.slot[e.start]
	}
	e.data.Store(data)
}

type byUses []listing

// A listing is an entry with its uses when it was last placed, which can only have grown.
type listing struct {
	uses  float64
	entry *entry
}

func (h byUses) Len() int           { return len(h) }
func (h byUses) Less(i, j int) bool { return h[i].uses < h[j].uses }
func (h byUses) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byUses) Push(e any)        { *h = append(*h, listing{e.(*entry).uses, e.(*entry)}) }

func (h *byUses) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
