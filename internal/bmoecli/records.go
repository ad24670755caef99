package bmoecli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/console"
	"github.com/bigmoe/bigmoe/internal/trace"
)

// records are the CSV and the traces. Trouble with one is a warning and never ends the run.
type records struct {
	status *console.Status
	files  []*recordFile
	csv    io.Writer // nil unless asked for
	traces []interface {
		Write(turn int, step bigmoe.Step, t *bigmoe.Trace) error
	}
}

// A recordFile warns of its first failure and drops what comes after.
type recordFile struct {
	file   *os.File
	status *console.Status
	failed bool
}

func (f *recordFile) check(err error) {
	if err != nil && !f.failed {
		f.failed = true
		f.status.Printf("warning: %s is incomplete: %v", f.file.Name(), err)
	}
}

func (f *recordFile) Write(data []byte) (int, error) {
	if !f.failed {
		_, err := f.file.Write(data)
		f.check(err)
	}
	return len(data), nil
}

// openRecords comes after the load, so that a run that never starts leaves old files as they are.
func (p *program) openRecords() *records {
	r := &records{status: p.status}
	if f := r.create(p.csv); f != nil {
		r.csv = f
		fmt.Fprint(f, p.csvHead())
	}
	if f := r.create(p.routeTrace); f != nil {
		r.traces = append(r.traces, trace.NewRouteWriter(f, p.info))
	}
	if f := r.create(p.ioTrace); f != nil {
		r.traces = append(r.traces, trace.NewIOWriter(f, p.info))
	}
	return r
}

func (r *records) create(path string) *recordFile {
	if path == "" {
		return nil
	}
	f, err := &recordFile{status: r.status}, r.replaceable(path)
	if err == nil {
		f.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	}
	if err != nil {
		r.status.Printf("warning: %s will not be written: %v", path, err)
		return nil
	}
	r.files = append(r.files, f)
	return f
}

func (r *records) replaceable(path string) error {
	this, err := os.Stat(path)
	if err != nil || !this.Mode().IsRegular() {
		return nil
	}
	for _, f := range r.files {
		if other, _ := f.file.Stat(); os.SameFile(this, other) {
			return errors.New("another flag names it too")
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if magic, _ := io.ReadAll(io.LimitReader(file, 4)); string(magic) == "GGUF" {
		return errors.New("it is a model")
	}
	return nil
}

func (r *records) tracing() bool { return len(r.traces) > 0 }

func (r *records) trace(turn int, step bigmoe.Step, t *bigmoe.Trace) {
	for _, w := range r.traces {
		_ = w.Write(turn, step, t) // a recordFile does not fail
	}
}

func (r *records) close() {
	for _, f := range r.files {
		f.check(f.file.Close())
	}
}
