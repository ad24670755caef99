package expertcache

import (
	"container/heap"
	"math"
)

// halfLife is the number of tokens after which a use counts half. LRU was
// rejected: a model visits its layers in a cycle, so LRU never hits once the
// cache is smaller than one token's experts.
const halfLife = 16

// Weight returns what a use counts when age later tokens share its batch, so
// that a prompt leaves the cache as decoding it token by token would.
func Weight(age int) float64 { return math.Exp2(-float64(age) / halfLife) }

// Advance ages every use by a batch of tokens. It makes new uses count more
// instead of old ones less, which keeps the heaps in order.
func (c *Cache) Advance(tokens int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	const ceiling = 1e100
	c.unit /= Weight(min(tokens, 64*halfLife))
	if c.unit > ceiling {
		c.unit /= ceiling
		for i := range c.entries {
			c.entries[i].uses /= ceiling
		}
	}
}

// A class is the slots of one size.
type class struct {
	stride int64
	slots  int
	pinned int      // slots that are wanted, expected or being read
	free   [][]byte // slots with nothing in them, the next to use last
	idle   byUses   // filled slots that may be evicted
}

// take returns a slot, evicting the least used slice if it must.
func (k *class) take() (slot []byte, ok bool) {
	if n := len(k.free); n > 0 {
		slot, k.free = k.free[n-1], k.free[:n-1]
		return slot, true
	}
	if len(k.idle) == 0 {
		return nil, false
	}
	victim := heap.Pop(&k.idle).(*entry)
	slot, victim.slot, victim.state = victim.slot, nil, absent
	return slot, true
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
	switch idle := e.state == loaded && !pin; {
	case idle && e.position < 0:
		heap.Push(&k.idle, e)
	case !idle && e.position >= 0:
		heap.Remove(&k.idle, e.position)
	}
	e.usable.Store(e.state == loaded && e.wanted)
}

type byUses []*entry

func (h byUses) Len() int           { return len(h) }
func (h byUses) Less(i, j int) bool { return h[i].uses < h[j].uses }

func (h byUses) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = i, j
}

func (h *byUses) Push(x any) {
	e := x.(*entry)
	e.position = len(*h)
	*h = append(*h, e)
}

func (h *byUses) Pop() any {
	e := (*h)[len(*h)-1]
	*h, e.position = (*h)[:len(*h)-1], -1
	return e
}
