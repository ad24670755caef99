package compute

import (
	"sync/atomic"
	"time"

	"github.com/bigmoe/bigmoe/internal/sys/clock"
	"github.com/bigmoe/bigmoe/internal/sys/spin"
)

// A Meeting takes ggml's threads through a run of jobs in step.
//
// Each job has a turn. One thread leads it: it prepares the job and calls Go, while the others Wait. That is the first thread
// to Enter a run, and from then on the last to Arrive from the job before.
//
// Waiting threads spin, since one that has slept comes late to the next job, where the others then sleep in their turn.
// But the thread waited for may have lost its core. So they sleep in the end, and sooner the more often they have had to.
type Meeting struct {
	last uint32 // the turn that ended the run before

	_                [128]byte // waiting threads read ready while others arrive, so they lie a cache line apart; Apple's is this long
	entered, arrived atomic.Uint32
	_                [128]byte
	ready            atomic.Uint32
	sleepers         atomic.Int32
	patience         atomic.Int64 // nanoseconds
	_                [128]byte
}

const leastPatience, mostPatience = int64(20 * time.Microsecond), int64(time.Millisecond)

// Begin is called before each batch.
func (m *Meeting) Begin() { m.patience.Store(mostPatience) }

// Enter returns a run's first turn, and whether this thread leads it. Every thread must have left the run before.
func (m *Meeting) Enter() (turn uint32, leads bool) {
	turn = m.last + 1
	return turn, m.entered.Swap(turn) != turn
}

// Arrive ends this thread's part of a job, and reports whether it leads the next turn.
func (m *Meeting) Arrive(threads int) (leads bool) {
	if leads = m.arrived.Add(1) == uint32(threads); leads {
		m.arrived.Store(0)
	}
	return leads
}

// Go lets the others start.
func (m *Meeting) Go(turn uint32) {
	m.ready.Store(turn)
	if patience := m.patience.Load(); m.sleepers.Load() > 0 {
		m.patience.Store(max(leastPatience, patience/2))
		spin.Wake(&m.ready)
	} else if patience < mostPatience {
		m.patience.Store(min(mostPatience, patience+patience/8))
	}
}

// Wait returns after Go. Meanwhile it brings the start of weights into this core's cache, as memory would otherwise idle.
func (m *Meeting) Wait(turn uint32, weights []byte) {
	const piece, most = 4 << 10, 256 << 10
	weights = weights[:min(len(weights), most)]
	for watch := clock.Start(); m.ready.Load() != turn; {
		if len(weights) >= piece {
			touch(weights[:piece])
			weights = weights[piece:]
		} else if int64(watch.Elapsed()) > m.patience.Load() {
			m.sleep(turn)
		}
	}
}

func (m *Meeting) sleep(turn uint32) {
	m.sleepers.Add(1)
	for seen := m.ready.Load(); seen != turn; seen = m.ready.Load() {
		spin.Sleep(&m.ready, seen)
	}
	m.sleepers.Add(-1)
}

// Leave takes the turn after a run's last job, so that the threads come to ggml's barrier together.
func (m *Meeting) Leave(turn uint32, leads bool) {
	if leads {
		m.last = turn
		m.Go(turn)
	}
	m.Wait(turn, nil)
}

// touch loads every line of the cache. Its result keeps the compiler from dropping the loads.
//
//go:noinline
func touch(memory []byte) (sum byte) {
	for i := 0; i < len(memory); i += 64 {
		sum += memory[i]
	}
	return sum
}
