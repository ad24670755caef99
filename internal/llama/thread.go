package llama

import "runtime"

// A thread runs functions in turn on one OS thread, for C code that keeps something for each caller.
type thread struct {
	calls   chan func()
	returns chan struct{}
}

func newThread() thread {
	t := thread{make(chan func()), make(chan struct{})}
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread and what C kept for it end here
		for call := range t.calls {
			call()
			t.returns <- struct{}{}
		}
	}()
	return t
}

func (t thread) run(call func()) {
	t.calls <- call
	<-t.returns
}

func (t thread) end() { close(t.calls) }
