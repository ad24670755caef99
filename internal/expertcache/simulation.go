package expertcache

import (
	"slices"

	"github.com/bigmoe/bigmoe/internal/sys/flash"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// A Simulation is a cache with no memory, no guesses and a disk that takes no
// time. What it holds depends on the sequence of requests alone.
type Simulation struct {
	*Cache
	pending []Demand
}

// NewSimulation returns an empty simulated cache. The banks need no File.
func NewSimulation(banks []Bank, bytes, align int64) (*Simulation, error) {
	c, err := newIn(offheap.Forbidden, banks, &instantDisk{}, Config{Bytes: bytes, Align: align, Window: flash.MaxInFlight})
	if err != nil {
		return nil, err
	}
	return &Simulation{Cache: c}, nil
}

// Use wants and releases one layer's slices.
func (s *Simulation) Use(demands []Demand) {
	s.Want(demands)
	for s.pending = append(s.pending[:0], demands...); len(s.pending) > 0; {
		s.Poll()
		s.Poll() // the first starts reads and the second takes them in
		s.pending = slices.DeleteFunc(s.pending, func(d Demand) bool {
			ready := s.Data(d.Key) != nil
			if ready {
				s.Release(d.Key)
			}
			return ready
		})
	}
}

type instantDisk struct{ reads []*flash.Read }

func (d *instantDisk) Submit(reads ...*flash.Read) { d.reads = append(d.reads, reads...) }
func (d *instantDisk) Ready() bool                 { return len(d.reads) > 0 }

func (d *instantDisk) Reap(done []*flash.Read, _ bool) []*flash.Read {
	done, d.reads = append(done, d.reads...), d.reads[:0]
	return done
}
