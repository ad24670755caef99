package bmoecli

import (
	"fmt"
	"io"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/console"
	"github.com/bigmoe/bigmoe/internal/outfile"
	"github.com/bigmoe/bigmoe/internal/trace"
)

// records are the CSV and the traces. Trouble with one is a warning and never ends the run.
type records struct {
	status *console.Status
	files  []*recordFile
	csv    io.Writer // nil unless asked for
	traces []trace.Writer
}

// A recordFile warns of its first failure and drops what comes after.
type recordFile struct {
	file   *outfile.File
	path   string
	status *console.Status
	failed bool
}

func (f *recordFile) check(err error) {
	if err != nil && !f.failed {
		f.failed = true
		f.status.Printf("warning: %s is incomplete: %v", f.path, err)
	}
}

func (f *recordFile) Write(data []byte) (int, error) {
	if !f.failed {
		_, err := f.file.Write(data)
		f.check(err)
	}
	return len(data), nil
}

// startRecords comes once the run is sure to start, so that one which is refused leaves old files as they are.
func (p *program) startRecords() {
	if p.records != nil {
		return
	}
	r := &records{status: p.status}
	p.records = r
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
}

func (r *records) create(path string) *recordFile {
	if path == "" {
		return nil
	}
	var others []string
	for _, f := range r.files {
		others = append(others, f.path)
	}
	file, err := outfile.Open(path, others...)
	if err != nil {
		r.status.Printf("warning: %s will not be written: %v", path, err)
		return nil
	}
	f := &recordFile{file: file, path: path, status: r.status}
	r.files = append(r.files, f)
	return f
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
