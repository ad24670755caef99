// Package record writes the files that users ask for, a CSV of steps and traces in
// BigMoeOnEdge's formats, and replays a trace of routes through the expert cache.
package record

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/bigmoe/bigmoe"
)

// A Format writes the head of a file, and returns what writes its rows.
type Format func(io.Writer, bigmoe.Info) Writer

// A Writer adds one step. Its trace is nil unless the request asked for one.
type Writer func(turn int, step bigmoe.Step, t *bigmoe.Trace) error

// A Set is the records of one command. Once they are open it is safe for concurrent use,
// since after Ctrl-C the engine may outlive them.
type Set struct {
	Inputs    []string    // files that the command reads, which none may overwrite
	Failed    func(*File) // told of a file's first failure; may be nil
	Impatient bool        // a pipe whose reader stops reading fails

	mu    sync.Mutex
	files []*File
}

// Open adds a file, and fails early on a bad path. With no path it returns nil, and with no format the caller writes to it.
func (s *Set) Open(flag, path string, format Format) (*File, error) {
	if path == "" {
		return nil, nil
	}
	f := &File{Flag: flag, Path: path, set: s, format: format}
	if err := f.open(s.Inputs); err != nil {
		return nil, err
	}
	s.files, s.Inputs = append(s.files, f), append(s.Inputs, path)
	return f, nil
}

// Begin writes the heads of files, which may be nil, without waiting for their first step.
func (s *Set) Begin(info bigmoe.Info, files ...*File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range files {
		if slices.Contains(s.files, f) && f.writer == nil {
			f.writer = f.format(f, info)
		}
	}
}

// Write adds a step to every file that has a format.
func (s *Set) Write(info bigmoe.Info, turn int, step bigmoe.Step, t *bigmoe.Trace) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		if f.writer == nil && f.format != nil {
			f.writer = f.format(f, info)
		}
		if f.writer != nil && f.Err == nil {
			f.check(f.writer(turn, step, t))
		}
	}
}

// Close returns the first failure of each file.
func (s *Set) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		if f.file != nil {
			f.check(f.file.Close())
		}
		if f.Err != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", f.Flag, f.Err))
		}
	}
	s.files = nil
	return err
}
