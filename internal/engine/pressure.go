package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/bigmoe/bigmoe/internal/machine"
	"github.com/bigmoe/bigmoe/internal/offheap"
	"github.com/bigmoe/bigmoe/internal/size"
)

// A governor sizes the cache so that the system keeps the room that the plan left it.
// A cache that makes the system swap is many times slower than a smaller one.
type governor struct {
	reserve, least, most int64
	checked, changed     time.Time
	swapped              int64
}

const (
	checkEvery = 25 * time.Millisecond
	growAfter  = 3 * time.Second
	growStep   = 256 * size.MiB
	swapAlarm  = 32 * size.MiB
)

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
	available, err := e.config.available()
	if err != nil {
		return
	}
	current := e.cache.Stats().Size
	target := g.next(now, current, available, machine.Usage().Swapped, e.cache.Full())
	if target == current {
		return
	}
	e.stopTouching()
	e.cache.Resize(target)
	if target < current && current == g.most && e.config.Flash.Notice != nil {
		e.config.Flash.Notice(fmt.Sprintf("memory is short, so the expert cache has shrunk to %s; it grows again when there is room", size.Format(target)))
	}
}

func (c Config) available() (int64, error) {
	if c.Available != nil {
		return c.Available(), nil
	}
	return machine.Available()
}

// startTouching has the OS clear the cache's memory now, which a first read
// into it would otherwise wait for on a compute thread.
func (e *Engine) startTouching() {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		offheap.Populate(ctx, e.cache.Memory())
	}()
	e.stopTouching = func() {
		cancel()
		<-done
	}
}
