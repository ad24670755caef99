package compute

import (
	"sync/atomic"
	"time"

	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/sys/spin"
)

// Sleeping and being woken can cost as much as a read from a fast disk, so a
// thread polls through a wait that is likely to be short, and sleeps through others.
const (
	shortWait = time.Millisecond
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
	for pause := spin.Waiter(0); w.Cache.Changes() == seen && w.Cache.Err() == nil && !w.Batch.failed(); pause.Pause() {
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
