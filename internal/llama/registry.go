package llama

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A registry gives Go values small numbers that C may keep. purego never frees
// a callback, so each is made once and finds its receiver here, without a lock.
type registry[T any] struct {
	mu     sync.Mutex
	values atomic.Pointer[[]*T]
}

func (r *registry[T]) get(id uintptr) *T { return (*r.values.Load())[id] }

func (r *registry[T]) add(value *T) (id uintptr) {
	r.edit(func(values []*T) []*T {
		values = append(values, nil)
		id = uintptr(slices.Index(values, nil))
		values[id] = value
		return values[:max(len(values)-1, int(id)+1)]
	})
	return id
}

func (r *registry[T]) remove(id uintptr) {
	r.edit(func(values []*T) []*T {
		values[id] = nil
		return values
	})
}

func (r *registry[T]) edit(change func([]*T) []*T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var values []*T
	if old := r.values.Load(); old != nil {
		values = slices.Clone(*old)
	}
	values = change(values)
	r.values.Store(&values)
}
