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

func (r *registry[T]) add(value *T) (id uintptr) { return r.replace(nil, value) }

func (r *registry[T]) remove(id uintptr) { r.replace(r.get(id), nil) }

// replace puts value in old's place, or in a new one, of a copy of the list.
func (r *registry[T]) replace(old, value *T) (id uintptr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var values []*T
	if current := r.values.Load(); current != nil {
		values = slices.Clone(*current)
	}
	i := slices.Index(values, old)
	if i < 0 {
		i, values = len(values), append(values, nil)
	}
	values[i] = value
	r.values.Store(&values)
	return uintptr(i)
}
