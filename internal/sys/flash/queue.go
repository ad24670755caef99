package flash

import (
	"sync"
	"sync/atomic"
	"time"
)

// MaxInFlight bounds the reads that a Queue holds at once.
const MaxInFlight = 256

// waitLimit bounds one wait, so that a caller notices cancellation even on a stuck disk.
const waitLimit = 20 * time.Millisecond

// A Queue runs reads in the background.
//
// Where it can, it hands them to the kernel and is polled for the results: a
// reader thread would wake on a core that is computing, and every other
// compute thread would then wait for that one at the next barrier. Plain
// readers serve everywhere else, and repeat any read that the kernel's
// interface fails, so errors have one path.
type Queue struct {
	ring    *ring // nil where there is none
	todo    chan *Read
	done    chan *Read
	queued  atomic.Int32 // reads that the plain readers hold
	readers sync.WaitGroup
	timer   *time.Timer
}

// NewQueue starts a queue with that many plain readers. With async it prefers the kernel's interface.
func NewQueue(readers int, async bool) *Queue {
	q := &Queue{todo: make(chan *Read, MaxInFlight), done: make(chan *Read, MaxInFlight), timer: time.NewTimer(0)}
	if async {
		q.ring = newRing()
	}
	for range readers {
		q.readers.Go(func() {
			for r := range q.todo {
				r.Err = r.Do()
				q.done <- r
			}
		})
	}
	return q
}

// Async reports whether the kernel's asynchronous interface is in use.
func (q *Queue) Async() bool { return q.ring != nil }

// Close waits for running reads, after which their memory may be freed.
func (q *Queue) Close() {
	close(q.todo)
	q.readers.Wait()
	if q.ring != nil {
		q.ring.close()
	}
}

// Submit starts reads, in one system call where it can. One thread calls it at a time.
func (q *Queue) Submit(reads ...*Read) {
	if q.ring != nil {
		reads = reads[q.ring.submit(reads):]
	}
	for _, r := range reads {
		q.submitPlain(r)
	}
}

func (q *Queue) submitPlain(r *Read) {
	q.queued.Add(1)
	q.todo <- r
}

// Ready reports, with no system call, whether Reap has something.
func (q *Queue) Ready() bool { return len(q.done) > 0 || q.ring != nil && q.ring.ready() }

// Reap appends finished reads to done. With wait it first sleeps a short while
// for one, if any is running. One thread calls it at a time.
func (q *Queue) Reap(done []*Read, wait bool) []*Read {
	before := len(done)
	if q.ring != nil {
		q.ring.reap(wait && q.queued.Load() == 0, func(r *Read, n int64) {
			if n < int64(r.Need) || r.File.intercept(r, true) != nil {
				q.submitPlain(r)
				return
			}
			r.Err = nil
			done = append(done, r)
		})
	}
	if wait && len(done) == before && q.queued.Load() > 0 {
		q.timer.Reset(waitLimit)
		select {
		case r := <-q.done:
			q.queued.Add(-1)
			done = append(done, r)
		case <-q.timer.C:
		}
	}
	for len(q.done) > 0 {
		q.queued.Add(-1)
		done = append(done, <-q.done)
	}
	return done
}
