package compute

import (
	"sync/atomic"
	"time"

	"github.com/bigmoe/bigmoe/internal/sys/clock"
	"github.com/bigmoe/bigmoe/internal/sys/spin"
)

// A Finish holds the threads that are through with a job until the others are. Nothing but speed depends on it.
//
// At OpenMP's barrier they would soon sleep. A thread that has slept comes late to the next job, where the others
// then finish early and sleep in their turn. But sleeping is better while another program has one of the cores.
// That shows as a batch that is largely spent here, and then no thread is held for a while.
type Finish struct {
	// The decoding thread writes these between batches.
	holds bool
	began clock.Stopwatch
	rest  int // batches until threads are held again

	_             [128]byte
	arrived, held atomic.Int64 // in this batch, summed over threads and jobs; held is in nanoseconds
	_             [128]byte
}

const (
	longestHold = time.Millisecond
	mostHeld    = 0.1 // of the threads' time
	restBatches = 48
)

// Begin is called before each batch. sleepy says that threads sleep at ggml's barriers.
func (f *Finish) Begin(sleepy bool) {
	f.holds, f.began, f.rest = sleepy && f.rest == 0, clock.Start(), max(0, f.rest-1)
	f.arrived.Store(0)
	f.held.Store(0)
}

// End is called after each batch.
func (f *Finish) End(threads int) { f.judge(time.Duration(threads) * f.began.Elapsed()) }

func (f *Finish) judge(threadTime time.Duration) {
	if float64(f.held.Load()) > mostHeld*float64(threadTime) {
		f.rest = restBatches
	}
}

// Wait is called by every thread at the end of every job.
func (f *Finish) Wait(threads int) {
	if !f.holds {
		return
	}
	arrived, n := f.arrived.Add(1), int64(threads)
	if arrived%n == 0 {
		return
	}
	all, watch := (arrived/n+1)*n, clock.Start()
	for w := spin.Brief; f.arrived.Load() < all && watch.Elapsed() < longestHold; {
		w.Pause()
	}
	f.held.Add(int64(watch.Elapsed()))
}
