// Package bigmoe runs Mixture-of-Experts models several times larger than
// memory on a CPU, reading from disk only the experts that each token is routed
// to. Every logit has the same bits as in stock llama.cpp with the whole model
// in memory.
//
// Call [Setup] first thing in main, [Open] a GGUF file, and pass whole
// conversations to [Model.Generate], which computes only what is new.
package bigmoe

import (
	"context"
	"io"
	"runtime/debug"

	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llamadist"
	"github.com/bigmoe/bigmoe/internal/machine"
)

// Progress follows a long task in bytes. A total of 0 means unknown.
type Progress func(task string, done, total int64)

// Setup finds llama.cpp, or installs it into the user's cache, and loads it.
//
// Where the build that it finds needs a newer C library than the system's, Setup
// starts the program again from main, with the same arguments and process id.
// So call it before the program reads input or does anything that must not be
// done twice. progress may be nil.
func Setup(ctx context.Context, progress Progress) error {
	return loadLlama(ctx, llamadist.Options{Progress: progress, MayRestart: true})
}

// requireLlama is Setup for a program that may be too far along to be restarted.
func requireLlama(ctx context.Context, progress Progress) error {
	return loadLlama(ctx, llamadist.Options{Progress: progress})
}

func loadLlama(ctx context.Context, options llamadist.Options) error {
	if err := machine.CheckLimits(); err != nil {
		return err
	}
	_, err := llamadist.Load(ctx, options)
	return machine.NameLimit(err)
}

// SetLog sends llama.cpp's own log to w, for the whole process. By default it is dropped.
func SetLog(w io.Writer) { llama.SetLog(w) }

// releaseVersion is set by the linker in a release.
var releaseVersion string

// Version returns the release's version, or else this module's as the Go toolchain recorded it.
func Version() string {
	if releaseVersion != "" {
		return releaseVersion
	}
	const path = "github.com/bigmoe/bigmoe"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == path && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

// PlanFor returns the plan that Open would follow now. It reads no weights.
func PlanFor(ctx context.Context, path string, options Options) (Plan, error) {
	e, err := prepare(ctx, path, options, nil)
	if err != nil {
		return Plan{}, err
	}
	defer e.Close()
	return e.Plan, nil
}

// Verify runs promptTokens made-up tokens and then generated greedy ones through
// stock llama.cpp and through the streaming engine, and compares the bits of
// every logit. It needs no tokenizer. Unless options name a cache size it uses
// a small one. The stock half maps the whole model, so it is slow for a model
// larger than memory.
func Verify(ctx context.Context, path string, options Options, promptTokens, generated int) (Verdict, error) {
	if err := requireLlama(ctx, options.Progress); err != nil {
		return Verdict{}, err
	}
	return engine.Verify(ctx, path, options.EngineConfig(), promptTokens, generated)
}
