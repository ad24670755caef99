package console

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
)

// A sink blocks while it is locked, and fails while it is broken.
type sink struct {
	sync.Mutex
	text   strings.Builder
	broken bool
}

func (s *sink) Write(p []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	if s.broken {
		return 0, io.ErrClosedPipe
	}
	return s.text.Write(p)
}

func TestSpoolLosesNothingThatIsRead(t *testing.T) {
	var out sink
	var writers sync.WaitGroup
	spool := NewSpool(&out)
	for range 4 {
		writers.Go(func() {
			for range 1000 {
				fmt.Fprintln(spool, "a line")
			}
		})
	}
	writers.Wait()
	if spool.Flush(); out.text.String() != strings.Repeat("a line\n", 4000) {
		t.Errorf("%d bytes: %.100q", out.text.Len(), &out.text)
	}
}

func TestSpoolIsBoundedAndCountsWhatItDrops(t *testing.T) {
	const written = 5000
	var out sink
	spool, padding := NewSpool(&out), strings.Repeat(".", 1000)
	out.Lock()
	for i := range written {
		fmt.Fprint(spool, i) // llama.cpp writes lines in pieces
		fmt.Fprintln(spool, padding)
	}
	out.Unlock()
	spool.Flush()
	fmt.Fprintln(spool, "after")
	spool.Flush()

	rest, kept := out.text.String(), 0
	for ; strings.HasPrefix(rest, fmt.Sprint(kept, padding, "\n")); kept++ {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	want := fmt.Sprintf("%d\nnote: standard error took no output for a while; lines dropped: %d\nafter\n", kept, written-kept)
	if rest != want || out.text.Len() < spoolLimit/2 || out.text.Len() > 2*spoolLimit {
		t.Errorf("%d bytes, and after %d lines %.200q", out.text.Len(), kept, rest)
	}
}

func TestSpoolCountsWhatABrokenStreamRefused(t *testing.T) {
	out := sink{broken: true}
	spool := NewSpool(&out)
	fmt.Fprint(spool, "one\ntwo\n")
	spool.Flush()
	out.broken = false
	fmt.Fprintln(spool, "three")
	if spool.Flush(); !strings.HasSuffix(out.text.String(), "lines dropped: 2\nthree\n") {
		t.Errorf("got %q", &out.text)
	}
}
