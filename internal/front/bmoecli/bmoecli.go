// Package bmoecli gives bigmoe the command line, the protocols and the files of
// BigMoeOnEdge's bmoe-cli, so that its scripts and front ends work unchanged.
package bmoecli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/console"
	"github.com/bigmoe/bigmoe/internal/front/record"
)

// Claims reports whether a command line is bmoe-cli's: it starts with a flag that bigmoe itself does not take.
func Claims(args []string) bool {
	for _, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); name != "--verbose" {
			return strings.HasPrefix(arg, "-") && !slices.Contains([]string{"-h", "--help", "-v", "--version", "--"}, name)
		}
	}
	return false
}

// Version returns BigMoe's version bare, as in 1.2.0, which is how bmoe-cli prints its own.
func Version() string {
	if bare, tagged := strings.CutPrefix(bigmoe.Version(), "v"); tagged {
		return bare
	}
	return "0.0.0-devel"
}

// ExitCode returns the exit code for what Run returned.
func ExitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		return 130
	case errors.As(err, new(choiceError)):
		return 2
	}
	return 1
}

// Run is bmoe-cli's main, and prints the error that it returns. It may start the program again, as bigmoe.Setup does.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	status := console.NewStatus(stderr)
	c, err := parse(args, os.Getenv)
	if err != nil {
		status.Printf("config error: %v", err)
		return err
	}
	if c.reply != "" {
		_, err := io.WriteString(stdout, c.reply)
		return err
	}
	if c.session { // a front end need not read the log
		spool := console.NewSpool(stderr)
		defer spool.Flush()
		stderr, status = spool, console.NewStatus(spool)
	}
	if c.verbose {
		bigmoe.SetLog(stderr)
	}
	p := &program{config: c, out: &printer{w: stdout}, status: status}
	if c.session {
		err = p.serve(ctx, stdin)
	} else {
		err = p.answer(ctx)
	}
	switch err = cmp.Or(err, p.out.err); {
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
		status.Printf("interrupted")
	case err != nil:
		status.Printf("error: %v", err)
	}
	return err
}

// A program is one run of bmoe-cli, with one model.
type program struct {
	*config
	out    *printer
	status *console.Status

	model   *bigmoe.Model
	info    bigmoe.Info
	widest  bigmoe.Layer
	records *record.Set // nil until a run is sure to start, so that one which is refused leaves old files as they are
	csvFile *record.File

	turns    int
	lifetime bigmoe.Step // every step so far, for the hit rate
	resizes  int         // of the cache
	history  []bigmoe.Message
	held     int // the history's length in tokens
}

// open loads the model, for only one request unless that is nil.
func (p *program) open(ctx context.Context, only *bigmoe.Request) (err error) {
	defer p.status.Clear()
	if err := bigmoe.Setup(ctx, p.status.Bytes); err != nil {
		return err
	}
	for _, notice := range p.notices { // not before Setup, which may start the program again
		p.status.Notice(notice)
	}
	options := p.options()
	options.Only, options.Progress, options.Notice = only, p.status.Bytes, p.status.Notice
	if p.model, err = bigmoe.Open(ctx, p.path, options); err != nil {
		return p.overflowOr(err)
	}
	p.info = p.model.Info()
	p.widest = record.Widest(p.info.Layers)
	p.context = min(p.context, p.info.Plan.Context) // clients go by n_ctx, and memory may hold less than was asked for
	p.announce()
	return nil
}

// startRecords opens the CSV and the traces. Trouble with one is a warning and never ends the run.
func (p *program) startRecords() {
	if p.records != nil {
		return
	}
	p.records = &record.Set{Failed: func(f *record.File) { p.status.Printf("warning: %s is incomplete: %v", f.Path, f.Err) }}
	open := func(path string, format record.Format) *record.File {
		f, err := p.records.Open("", path, format)
		if err != nil {
			p.status.Printf("warning: %s will not be written: %v", path, err)
		}
		return f
	}
	if p.csvFile = open(p.csv, nil); p.csvFile != nil {
		fmt.Fprint(p.csvFile, p.csvHead())
	}
	p.records.Begin(p.info, open(p.routeTrace, record.NewRouteWriter), open(p.ioTrace, record.NewIOWriter))
}

func (p *program) close() {
	if p.records != nil {
		_ = p.records.Close() // each failure has been told
	}
	p.model.Close()
}

// announce says on standard error how the model runs. Front ends read o_direct from there.
func (p *program) announce() {
	if p.streaming() {
		p.status.Printf("bmoe: expert streaming ON  n_expert=%d o_direct=%d io_threads=%d cache=%d MiB",
			p.widest.Experts, record.Bit(p.direct()), p.info.Plan.Readers, p.info.Plan.Cache>>20)
	}
	if hint := streamingHint(p.info); hint != "" {
		p.status.Notice(hint)
	}
	if p.chatml && !p.info.HasTemplate {
		p.status.Notice("the model has no chat template, so --chatml has no effect")
	}
	if used := p.widest.Used; p.info.Lossy.DropCold > 0 && used <= 4 {
		p.status.Printf("warning: with only %d experts a token, each one dropped is a large part of the answer", used)
	}
	if !p.info.Lossless {
		p.status.Notice("answers are " + p.info.Fidelity())
	}
}

func streamingHint(info bigmoe.Info) string {
	if !info.Plan.Stock || info.ExpertBytes == 0 || info.Size <= info.Plan.Budget {
		return ""
	}
	return fmt.Sprintf("the model (%d MiB) exceeds the memory at hand (%d MiB), and this is the mmap baseline: add --moe-stream --cache-mb auto",
		info.Size>>20, info.Plan.Budget>>20)
}

func (p *program) streaming() bool { return p.stream && len(p.info.Layers) > 0 }

func (p *program) direct() bool { return p.streaming() && p.info.DirectIO }
