package llama

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// apartFor is how long threads keep off each other's cores once two have met on one.
const apartFor = 10 * time.Second

// A seating keeps a context's threads on different cores, since they spin as they wait for each other.
// It leaves them free until the scheduler has put two together, and then to any core but each other's.
type seating struct {
	seats   []seat
	crowded atomic.Pointer[time.Time] // since when; nil while the threads are free
}

type seat struct {
	core atomic.Int32 // where the thread was last seen, plus one
	mask unix.CPUSet  // the thread's own; empty unless we have narrowed it
	lock sync.Once
}

func newSeating(threads int) *seating { return &seating{seats: make([]seat, threads)} }

// review frees the threads when their time is up. It is called between graphs.
func (s *seating) review() {
	if since := s.crowded.Load(); since != nil && time.Since(*since) > apartFor {
		s.crowded.Store(nil)
	}
}

// keep is called by each thread at every node that we compute.
func (s *seating) keep(thread int) {
	own := &s.seats[thread]
	own.look()
	mask := s.maskFor(thread)
	if mask == own.mask {
		return
	}
	own.mask = mask
	if mask.Count() == 0 { // it is freed, or there are more threads than cores
		mask = allowedCores
	}
	own.lock.Do(runtime.LockOSThread) // Go starts no thread from a locked one, so none inherits the mask
	_ = unix.SchedSetaffinity(0, &mask)
	own.look()
}

// maskFor returns the cores that the other threads have left, or none while all are free.
func (s *seating) maskFor(thread int) (mask unix.CPUSet) {
	core, crowded := s.seats[thread].core.Load(), s.crowded.Load() != nil
	for i := 0; !crowded && i < len(s.seats); i++ {
		if crowded = i != thread && s.seats[i].core.Load() == core; crowded {
			s.crowded.Store(new(time.Now()))
		}
	}
	if !crowded {
		return mask
	}
	mask = allowedCores
	for i := range s.seats {
		if other := s.seats[i].core.Load(); i != thread && other > 0 {
			mask.Clear(int(other - 1))
		}
	}
	return mask
}

// look notes which core the calling thread is on.
func (s *seat) look() {
	var core int32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0)
	if core++; s.core.Load() != core { // the others read it
		s.core.Store(core)
	}
}

// allowedCores is asked for at the start. Later any thread may have been narrowed, the main one too.
var allowedCores = func() (all unix.CPUSet) {
	_ = unix.SchedGetaffinity(0, &all)
	return all
}()
