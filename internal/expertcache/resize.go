package expertcache

import (
	"slices"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// Resize makes the cache use about that many bytes, within its least and the
// size it was made with. No slice may be wanted, and no other call running.
//
// It gives back the end of each class's memory, after moving the slices worth
// keeping out of it. Freeing the victims where they lie would break up the huge
// pages, which the OS would then neither count as free nor leave empty.
func (c *Cache) Resize(bytes int64) {
	c.Expect(nil, 0)
	for c.inFlight > 0 {
		c.Wait(c.Changes())
	}
	if bytes >= int64(len(c.memory.Bytes)) { // that size is rounded already, and dividing it again would lose slots
		bytes = c.config.Bytes
	}
	shares, _ := divide(c.banks, c.config.Align, bytes)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.classes {
		k, slots := &c.classes[i], int(shares[i].slots)
		if slots < k.slots {
			k.shrink(slots)
		}
		k.grow(slots)
	}
}

// Full reports whether every slot of some size is in use.
func (c *Cache) Full() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.classes, func(k class) bool { return len(k.free) == 0 })
}

func (k *class) grow(slots int) {
	for i := int64(slots); i > int64(k.slots); i-- {
		k.free = append(k.free, k.memory[(i-1)*k.stride:i*k.stride:i*k.stride])
	}
	k.slots = slots
}

func (k *class) shrink(slots int) {
	tail := k.memory[int64(slots)*k.stride : int64(k.slots)*k.stride]
	inTail := func(slot []byte) bool { return uintptr(unsafe.Pointer(&slot[0])) >= uintptr(unsafe.Pointer(&tail[0])) }
	holes := k.free
	for k.free = nil; len(holes) < k.slots-slots; {
		slot, _ := k.take()
		holes = append(holes, slot)
	}
	holes = slices.DeleteFunc(holes, inTail)
	for _, listed := range k.filled {
		if e := listed.entry; inTail(e.slot) {
			hole := holes[len(holes)-1]
			copy(hole, e.slot)
			e.slot, holes = hole, holes[:len(holes)-1]
		}
	}
	k.free, k.slots = holes, slots
	offheap.Release(tail)
}
