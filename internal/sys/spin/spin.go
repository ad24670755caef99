// Package spin waits for things that are microseconds away. Compute threads
// belong to ggml, and parking one in Go's scheduler costs more than such a wait.
package spin

import "sync"

// A Waiter paces one wait. Its zero value is ready.
type Waiter int

// patience lasts some tens of microseconds. A yield gives a whole time slice to any other program that is on the core.
const patience = 1 << 16

// Brief is the Waiter for a wait whose checks are slow, and which a reader's thread may end.
const Brief Waiter = patience - 4096

// Pause is called between checks. After a short while it offers the core to
// other threads, since the one waited for may need it.
func (w *Waiter) Pause() {
	if *w++; *w > patience {
		yield()
	}
}

// Mutex guards a section that never blocks.
type Mutex struct{ sync.Mutex }

// Lock spins until the mutex is free.
func (m *Mutex) Lock() {
	for w := Waiter(0); !m.TryLock(); {
		w.Pause()
	}
}
