package compute

import (
	"runtime"
	"sync"
	"testing"
)

// holdsAlone runs a batch in which the second of two threads never comes, and reports whether the first was held for it.
func holdsAlone(f *Finish, sleepy bool) bool {
	f.Begin(sleepy)
	f.Wait(2)
	return f.held.Load() >= int64(longestHold)
}

func TestThreadsAreHeldOnlyWhileThatIsBrief(t *testing.T) {
	var f Finish
	if holdsAlone(&f, false) {
		t.Fatal("a thread was held before a barrier at which it does not sleep")
	}
	for range 2 {
		if !holdsAlone(&f, true) {
			t.Fatal("a thread was not held")
		}
		f.judge(1 << 60)
	}
	f.judge(2 * longestHold)
	for batch := range restBatches {
		if holdsAlone(&f, true) {
			t.Fatalf("a thread was held %d batches after one that was spent so", batch+1)
		}
		f.judge(2 * longestHold)
	}
	if !holdsAlone(&f, true) {
		t.Fatal("threads were never held again")
	}
	before := f.held.Load()
	if f.Wait(2); f.held.Load() != before {
		t.Fatal("the last thread was held")
	}
}

// A thread that is never let go still leaves after longestHold, so only a shorter hold shows that it was. A busy machine may need many tries.
func TestTheLastThreadLetsTheOthersGo(t *testing.T) {
	const threads, earlierJobs = 3, 2
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for range 2000 {
		var f Finish
		var first sync.WaitGroup
		f.Begin(true)
		f.arrived.Store(earlierJobs * threads)
		first.Go(func() { f.Wait(threads) })
		for f.arrived.Load() == earlierJobs*threads {
			runtime.Gosched()
		}
		f.arrived.Add(1) // the second, which would be held too
		f.Wait(threads)
		if first.Wait(); f.held.Load() < int64(longestHold) {
			return
		}
	}
	t.Fatal("the first thread was always held to the limit")
}
