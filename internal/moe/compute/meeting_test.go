package compute

import (
	"math"
	"runtime"
	"sync"
	"testing"
)

// The counts are plain, so the race detector also checks the hand-overs.
func TestEachTurnHasOneLeaderBetweenItsJobs(t *testing.T) {
	for _, threads := range []int{1, 2, 5} {
		m := Meeting{last: math.MaxUint32 - 20} // turns wrap round
		m.Begin()
		prepared, done := 0, make([]int, threads)
		for _, jobs := range []int{1, 1, 7, 2, 30} {
			var run sync.WaitGroup // as ggml's barrier
			for thread := range threads {
				run.Go(func() {
					turn, leads := m.Enter()
					for range jobs {
						if leads {
							for other, n := range done {
								if n != prepared {
									t.Errorf("thread %d of %d has done %d of %d jobs as the next is prepared", other, threads, n, prepared)
								}
							}
							prepared++
							m.Go(turn)
						}
						m.Wait(turn, make([]byte, 9<<10))
						if done[thread]++; done[thread] != prepared {
							t.Errorf("thread %d of %d began job %d when %d were prepared", thread, threads, done[thread], prepared)
						}
						turn, leads = turn+1, m.Arrive(threads)
					}
					m.Leave(turn, leads)
				})
			}
			run.Wait()
		}
		if prepared != 41 {
			t.Errorf("%d threads prepared %d jobs of 41", threads, prepared)
		}
	}
}

func TestThreadsSleepSoonerWhileLeadersAreLate(t *testing.T) {
	var m Meeting
	m.Begin()
	turn := uint32(0)
	for range 8 {
		turn++
		var waiting sync.WaitGroup
		for range 3 {
			waiting.Go(func() { m.Wait(turn, nil) })
		}
		for m.sleepers.Load() < 3 {
			runtime.Gosched()
		}
		m.Go(turn)
		waiting.Wait()
	}
	if got := m.patience.Load(); got != leastPatience {
		t.Errorf("after eight late leaders, threads spin for %d ns", got)
	}
	for range 40 {
		turn++
		m.Go(turn)
	}
	if got := m.patience.Load(); got != mostPatience {
		t.Errorf("after forty prompt ones, for %d ns", got)
	}
}
