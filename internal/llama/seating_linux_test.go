package llama

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestThreadsThatMeetAreKeptApartForAWhile(t *testing.T) {
	all := allowedCores
	if all.Count() < 2 {
		t.Skip("needs two cores")
	}
	var one unix.CPUSet
	for core := 0; one.Count() == 0; core++ {
		if all.IsSet(core) {
			one.Set(core)
		}
	}
	s, threads := newSeating(2), []thread{newThread(), newThread()}
	maskAfterNode := func(i int) (mask unix.CPUSet) {
		threads[i].run(func() {
			s.keep(i)
			_ = unix.SchedGetaffinity(0, &mask)
		})
		return mask
	}
	for _, th := range threads {
		defer th.end()
		th.run(func() { _ = unix.SchedSetaffinity(0, &one) }) // as the scheduler might place them
	}
	if mask := maskAfterNode(0); mask != one {
		t.Errorf("a thread that had met none was given %v", mask)
	}
	first := int(s.seats[0].core.Load() - 1)
	if mask := maskAfterNode(1); mask.IsSet(first) || mask.Count() != all.Count()-1 {
		t.Errorf("the second thread on core %d was given %v", first, mask)
	}
	s.crowded.Store(new(time.Now().Add(-2 * apartFor)))
	s.review()
	if mask := maskAfterNode(1); mask != all {
		t.Errorf("when its time was up it had %v", mask)
	}
}
