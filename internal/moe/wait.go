package moe

import (
	"time"

	"github.com/bigmoe/bigmoe/internal/spin"
)

// Sleeping and being woken can cost as much as a read from a fast disk, so a
// thread polls through a wait that is likely to be short, and sleeps through others.
const (
	shortWait = time.Millisecond
	spinLimit = 2 * shortWait
)

// awaitDisk returns when the cache has changed since seen, or the batch has failed.
func (s *Seam) awaitDisk(seen uint32) {
	start, patience := time.Now(), spinLimit
	usual := s.usualWait.Load()
	if time.Duration(usual) > shortWait {
		patience = 0
	}
	for w := spin.Waiter(0); s.Cache.Changes() == seen && s.Cache.Err() == nil && !s.failed(); w.Pause() {
		if s.Cache.Poll(); time.Since(start) > patience {
			s.Cache.Wait(seen)
		}
	}
	waited := time.Since(start)
	s.stalled.Add(int64(waited))
	s.usualWait.Store(usual + (int64(min(waited, 2*spinLimit))-usual)/16)
	if err := s.Cache.Err(); err != nil {
		s.Fail(err)
	}
}
