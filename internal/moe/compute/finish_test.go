package compute

import "testing"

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
