package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// A governor sizes the cache so that the system keeps the room that the plan left it.
// A cache that makes the system swap is many times slower than a smaller one.
type governor struct {
	reserve, least, most int64
	size                 int64 // that the cache was last given
	grown                int64 // the context, beyond the plan's short one
	fixed                int64 // planned beside the cache, and counted by the OS as this process's
	limit                int64 // the user's cap on the process, or 0
	checked, changed     time.Time
	swapped              int64
}

const (
	checkEvery = 25 * time.Millisecond
	growAfter  = 3 * time.Second
	growStep   = 256 * size.MiB
	swapAlarm  = 32 * size.MiB
	capMargin  = 8 * size.MiB // kept below the user's cap, should something outgrow the plan
)

func (e *Engine) newGovernor() governor {
	g := governor{reserve: e.plan.Reserve, least: e.facts.LeastCache, most: e.plan.Cache, size: e.plan.Cache, fixed: e.plan.Program + e.plan.State + e.plan.Compute}
	if e.plan.DenseWeights == base.Anon {
		g.fixed, g.limit = g.fixed+e.plan.Dense, e.config.Memory
	}
	return g
}

// next returns the size that a cache should have, given the memory still available and our own swap.
func (g *governor) next(now time.Time, current, available, swapped int64, full bool) int64 {
	swapping := swapped-g.swapped > swapAlarm
	if swapping || swapped < g.swapped {
		g.swapped = swapped
	}
	target := current
	switch {
	case available < g.reserve/2:
		// Whatever took this memory may want more before the next look.
		target -= 2 * (g.reserve - available)
	case swapping:
		target -= max(growStep, current/8)
	case available > g.reserve+growStep && full && now.Sub(g.changed) > growAfter:
		target += max(growStep, (available-g.reserve)/2)
	default:
		return current
	}
	g.changed = now
	return min(max(target, g.least), g.most)
}

// Relieve gives cache memory back if the system is short of it, and takes it
// again when there is room. Decode does so itself; call this while idle.
func (e *Engine) Relieve() {
	g, now := &e.governor, time.Now()
	if g.most == 0 || now.Sub(g.checked) < checkEvery {
		return
	}
	g.checked = now
	current, process := g.size, machine.Usage()
	target := g.next(now, current, e.room(current+g.grown, process), process.Swapped, e.cache.Full())
	if g.limit != 0 && process.RSS != machine.Unmeasured {
		target = max(g.least, min(target, current+g.limit-capMargin-process.RSS))
	}
	if e.resizeCache(target); target < current && current == g.most {
		e.config.Notice("memory is short, so the expert cache has shrunk to %s; it grows again when there is room", size.Format(target))
	}
}

// room returns what the system will have left once this process has touched all that it
// has planned, with a cache and a grown context of that size. Two programs that start together both see
// memory that neither has taken yet, and this makes each give way to the other.
func (e *Engine) room(cache int64, process machine.Process) int64 {
	available, err := machine.Available()
	if e.config.available != nil {
		available = e.config.available()
	}
	if err != nil {
		return e.governor.reserve
	} else if process.RSS == machine.Unmeasured {
		return available
	}
	return available - max(0, e.governor.fixed+cache-process.RSS-max(0, process.Swapped))
}

// errMemoryTaken reports a plan that no longer fits. A new one may.
var errMemoryTaken = errors.New("other programs took the memory while the model was loading; close some, and try again")

// checkRoom fails if what remains to be loaded would not fit beside the smallest cache.
func (e *Engine) checkRoom() error {
	if e.seam != nil && e.room(e.facts.LeastCache, machine.Usage()) < e.plan.Reserve/4 {
		return errMemoryTaken
	}
	return nil
}

// startTouching has the OS clear the cache's memory now, which a first read
// into it would otherwise wait for on a compute thread. It stops when room is short.
func (e *Engine) startTouching() {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for piece := range slices.Chunk(e.cache.Memory(), 16*offheap.HugePage) {
			if e.room(e.plan.Cache, machine.Usage()) < e.plan.Reserve/2 || !offheap.Populate(ctx, piece) {
				return
			}
		}
	}()
	e.stopTouching = func() {
		cancel()
		<-done
	}
}
