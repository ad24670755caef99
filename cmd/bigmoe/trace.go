package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/spf13/pflag"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/outfile"
	"github.com/bigmoe/bigmoe/internal/trace"
)

// A tracer is the files named by --route-trace and --io-trace.
type tracer struct {
	routePath, ioPath string
	// ended, if set, is told at once of a trace that fails, and one whose reader stops reading then does fail.
	ended func(notice string)

	mu    sync.Mutex // after Ctrl-C the engine may outlive the files
	files []*traceFile
	turns int
}

type traceFile struct {
	*outfile.File
	out    io.Writer // to the file
	flag   string
	start  func(io.Writer, bigmoe.Info) trace.Writer
	writer trace.Writer // nil until there is something to write
	err    error
}

func traceFlags(flags *pflag.FlagSet) *tracer {
	t := &tracer{}
	flags.StringVar(&t.routePath, "route-trace", "", "record each token's experts in `FILE`, for bigmoe replay")
	flags.StringVar(&t.ioPath, "io-trace", "", "record each read of an expert in `FILE`")
	return t
}

func (t *tracer) wanted() bool { return t.routePath+t.ioPath != "" }

// open fails early on a bad path. inUse are the other files that the command reads or writes.
func (t *tracer) open(options bigmoe.Options, inUse ...string) error {
	add := func(flag, path string, start func(io.Writer, bigmoe.Info) trace.Writer) error {
		if path == "" {
			return nil
		} else if options.NoStream {
			return fmt.Errorf("%s records streaming, so it cannot be used with --no-stream", flag)
		}
		file, err := outfile.Open(path, inUse...)
		if err != nil {
			return fmt.Errorf("%s %s: %w", flag, path, err)
		}
		var out io.Writer = file
		if info, err := os.Stat(path); t.ended != nil && (err != nil || !info.Mode().IsRegular()) {
			out = impatientWriter{file}
		}
		t.files, inUse = append(t.files, &traceFile{File: file, out: out, flag: flag, start: start}), append(inUse, path)
		return nil
	}
	return errors.Join(
		add("--route-trace", t.routePath, trace.NewRouteWriter),
		add("--io-trace", t.ioPath, trace.NewIOWriter))
}

// A tracedModel records each request as one turn.
type tracedModel struct {
	*bigmoe.Model
	tracer *tracer
}

func (m tracedModel) Generate(ctx context.Context, r bigmoe.Request) (bigmoe.Result, error) {
	if !m.tracer.wanted() {
		return m.Model.Generate(ctx, r)
	}
	next, first := r.OnEvent, true
	r.Trace, r.OnEvent = true, func(e bigmoe.Event) {
		if e.Step != nil {
			m.tracer.write(m.Info(), first, e)
			first = false
		}
		if next != nil {
			next(e)
		}
	}
	return m.Model.Generate(ctx, r)
}

func (t *tracer) write(info bigmoe.Info, newTurn bool, e bigmoe.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if newTurn {
		t.turns++
	}
	for _, f := range t.files {
		if f.err != nil {
			continue
		}
		if f.writer == nil {
			f.writer = f.start(f.out, info)
		}
		if f.err = f.writer.Write(t.turns-1, *e.Step, e.Trace); f.err != nil && t.ended != nil {
			t.ended(fmt.Sprintf("%s has ended: %v", f.flag, f.err))
		}
	}
}

// close returns the errors that writing met.
func (t *tracer) close() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.files {
		if cause := cmp.Or(f.err, f.Close()); cause != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", f.flag, cause))
		}
	}
	t.files = nil
	return err
}
