package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/engine/plan"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llama/dist"
	"github.com/bigmoe/bigmoe/internal/sys/child"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

// A model is previewed in a child process, so that the one which is loaded keeps all of this process's memory.

const previewJob = "preview"

var previewLimits = child.Limits{Memory: 512 << 20, CPU: time.Minute}

func init() { child.Serve(previewJob, previewLimits, preview) }

var errNoPreview = fmt.Errorf("checking a model before it is loaded: %w", errors.ErrUnsupported)

type previewScript struct {
	Library          llama.Library
	CPUVariant, Path string
	Size             int64
	Planned          bool
	Request          plan.Request
	Lossy            base.Lossy
	GoTemplate       base.GoTemplate
}

type previewAnswer struct {
	Outline      base.Outline
	Fault, Cause string
	NoLibrary    bool
}

// Outline judges a model's files, which have that size, without reading weights.
// Where no child can run, its error wraps errors.ErrUnsupported.
func Outline(ctx context.Context, path string, size int64, template base.GoTemplate) (base.Outline, error) {
	return runPreview(ctx, previewScript{Path: path, Size: size, GoTemplate: template})
}

// Check is Outline that also plans the model, as if the one that this process holds had been closed.
func Check(ctx context.Context, path string, size int64, config engine.Config) error {
	config.Freed = max(config.Freed, machine.Usage().RSS)
	_, err := runPreview(ctx, previewScript{Path: path, Size: size, Planned: true, Request: config.Request, Lossy: config.Lossy})
	return err
}

func runPreview(ctx context.Context, script previewScript) (base.Outline, error) {
	script.Library, script.CPUVariant = llama.Loaded(), llama.CPUVariant()
	self, err := dist.Self()
	if err != nil {
		return base.Outline{}, errNoPreview
	}
	p, err := child.Start(self, previewJob, script)
	if err != nil {
		return base.Outline{}, errNoPreview
	}
	defer p.Close()
	defer context.AfterFunc(ctx, p.Kill)()
	var answer previewAnswer
	switch crash := p.Answer(&answer); {
	case ctx.Err() != nil:
		return base.Outline{}, context.Cause(ctx)
	case crash != nil:
		err = &engine.RefusedError{Path: script.Path, Cause: crash}
	case answer.NoLibrary:
		err = errNoPreview
	case answer.Cause != "":
		err = &engine.RefusedError{Path: script.Path, Cause: errors.New(answer.Cause)}
	case answer.Fault != "":
		err = errors.New(answer.Fault)
	}
	return answer.Outline, err
}

// preview is the child's part.
func preview(job *child.Job, s previewScript) {
	var answer previewAnswer
	defer func() { job.Answer(answer) }()
	if s.CPUVariant != llama.BuiltIn {
		_ = os.Setenv(llama.VariantVariable, s.CPUVariant) // spares it trying them all
	}
	if answer.NoLibrary = llama.Load(s.Library) != nil; answer.NoLibrary {
		return
	}
	job.Limit(child.Limits{Memory: previewLimits.Memory + s.Size/8, CPU: previewLimits.CPU}) // a context grows with its model

	ctx, p, enough := context.Background(), &prompts{}, errors.New("only the outline was wanted")
	config := Config{Config: engine.Config{Request: s.Request, Lossy: s.Lossy}, GoTemplate: s.GoTemplate}.forEngine(ctx, p)
	prepare := config.Outlined
	config.Outlined = func(o engine.Outline, r *plan.Request) error {
		err := prepare(o, r)
		answer.Outline = base.Outline{
			Architecture: o.Architecture, TrainedContext: o.TrainedContext,
			HasTemplate: p.HasTemplate(), HasTools: p.SupportsTools(), ThinkingSwitch: p.ThinkingSwitch(),
		}
		if err == nil && !s.Planned {
			return enough
		}
		return err
	}
	_, err := engine.PlanFor(ctx, s.Path, config)
	if refused, ok := errors.AsType[*engine.RefusedError](err); ok {
		answer.Cause = refused.Cause.Error()
	} else if err != nil && !errors.Is(err, enough) {
		answer.Fault = err.Error()
	}
}
