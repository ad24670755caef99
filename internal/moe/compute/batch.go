// Package compute computes the nodes that were taken over, on ggml's own threads, as their weights arrive.
package compute

import (
	"sync/atomic"
	"time"

	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/spin"
)

// A Batch is the failure of the running batch, if any. Any goroutine may use it once Begin has returned.
type Batch struct {
	Context *llama.Context
	err     atomic.Pointer[error]
}

// Begin forgets the batch before.
func (b *Batch) Begin(ctx *llama.Context) {
	b.Context = ctx
	b.err.Store(nil)
}

// Fail stops the batch.
func (b *Batch) Fail(err error) {
	b.Context.Abort(true) // first, so that no node runs on the output of one that gave up
	b.err.CompareAndSwap(nil, &err)
}

// Err returns the first failure.
func (b *Batch) Err() error {
	if err := b.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (b *Batch) failed() bool { return b.err.Load() != nil }

// Sleeping and being woken can cost as much as a read from a fast disk, so a
// thread polls through a wait that is likely to be short, and sleeps through others.
const (
	shortWait = 2 * time.Millisecond
	spinLimit = 2 * shortWait
)

// A Waiter waits for the disk. Every compute thread uses it at once.
type Waiter struct {
	Cache *expertcache.Cache
	Batch *Batch

	stalled, usual atomic.Int64 // nanoseconds: summed over threads, and of one recent wait
}

// Stalled returns the time waited, summed over threads.
func (w *Waiter) Stalled() time.Duration { return time.Duration(w.stalled.Load()) }

// await returns when the cache has changed since seen, or the batch has failed.
func (w *Waiter) await(seen uint32) {
	start, patience := time.Now(), spinLimit
	usual := w.usual.Load()
	if time.Duration(usual) > shortWait {
		patience = 0
	}
	for pause := spin.Brief; w.Cache.Changes() == seen && w.Cache.Err() == nil && !w.Batch.failed(); pause.Pause() {
		if w.Cache.Poll(); time.Since(start) > patience {
			w.Cache.Wait(seen)
		}
	}
	waited := time.Since(start)
	w.stalled.Add(int64(waited))
	w.usual.Store(usual + (int64(min(waited, 2*spinLimit))-usual)/16)
	if err := w.Cache.Err(); err != nil {
		w.Batch.Fail(err)
	}
}
