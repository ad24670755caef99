package console

import (
	"bytes"
	"fmt"
	"io"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const (
	spoolLimit = 1 << 20 // bytes that may wait, beside as many that are being written
	// A write to an idle spool waits this long, so that a crash or a restart finds the line already out.
	writePatience = 50 * time.Millisecond
	flushPatience = 2 * time.Second
)

// A Spool is a log whose reader cannot stop the program. It holds what the stream does not take yet,
// drops what it cannot hold, and says how many lines are missing where they would have been.
type Spool struct {
	out io.Writer

	mu      sync.Mutex
	waiting []byte
	full    bool          // so that the gap is in one place
	dropped int           // lines that came after waiting
	drained chan struct{} // nil while there is nothing to write

	// These belong to drain.
	missing int // lines that the reader has not been told of
	midLine bool
}

// NewSpool returns a spool for out. From then on, a write to any closed pipe fails instead of ending the process.
func NewSpool(out io.Writer) *Spool {
	signal.Ignore(syscall.SIGPIPE)
	return &Spool{out: out}
}

// Write never fails, and is safe for concurrent use.
func (s *Spool) Write(text []byte) (int, error) {
	s.mu.Lock()
	if s.full = s.full || len(s.waiting)+len(text) > spoolLimit; s.full {
		s.dropped += lines(text)
	} else {
		s.waiting = append(s.waiting, text...)
	}
	idle := s.drained == nil
	if idle {
		s.drained = make(chan struct{})
		go s.drain()
	}
	s.mu.Unlock()
	if idle {
		s.await(writePatience)
	}
	return len(text), nil
}

// Flush gives the reader a last moment to take what is waiting.
func (s *Spool) Flush() { s.await(flushPatience) }

func (s *Spool) await(patience time.Duration) {
	s.mu.Lock()
	drained := s.drained
	s.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-time.After(patience):
		}
	}
}

func (s *Spool) drain() {
	for {
		s.mu.Lock()
		if len(s.waiting) == 0 && !s.full {
			close(s.drained)
			s.drained = nil
			s.mu.Unlock()
			return
		}
		text, dropped := s.waiting, s.dropped
		s.waiting, s.dropped, s.full = nil, 0, false
		s.mu.Unlock()

		s.tellMissing()
		s.missing += lines(s.send(text)) + dropped
		s.tellMissing()
	}
}

func (s *Spool) tellMissing() {
	if s.missing == 0 {
		return
	}
	note := fmt.Sprintf("note: standard error took no output for a while; lines dropped: %d\n", s.missing)
	if s.midLine {
		note = "\n" + note
	}
	if len(s.send([]byte(note))) == 0 {
		s.missing = 0
	}
}

// send returns what the stream refused.
func (s *Spool) send(text []byte) []byte {
	n, _ := s.out.Write(text)
	if n > 0 {
		s.midLine = text[n-1] != '\n'
	}
	return text[n:]
}

func lines(text []byte) int { return bytes.Count(text, []byte("\n")) }
