package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/flash"
	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/modelfile"
	"github.com/bigmoe/bigmoe/internal/moe"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
	"github.com/bigmoe/bigmoe/internal/offheap"
	"github.com/bigmoe/bigmoe/internal/plan"
	"github.com/bigmoe/bigmoe/internal/telemetry"
)

// Config is the plan's request and the switches that need no planning. Only Lossy changes a bit of any logit.
type Config struct {
	plan.Request
	Flash flash.Options
	Lossy base.Lossy

	NoLookahead, NoKernels bool
	PlainReaders           bool // even where the OS has asynchronous reads
	Poison                 bool // overwrite evicted slots, to expose any use of them
	AllLogits              bool // Decode may be asked for every token's logits

	Available func() int64 // lets tests stand in for the memory that the machine has left
}

// Engine is one model and its context. Inspect, Prepare and Load bring it up,
// in that order. One goroutine uses it at a time.
type Engine struct {
	File    *modelfile.Model
	Model   *llama.Model
	Facts   plan.Model
	Layers  []Layer
	Plan    plan.Plan
	Context *llama.Context

	config  Config
	weights []weight // in file order
	files   *modelfile.Files
	memory  []offheap.Block
	queue   *flash.Queue
	cache   *expertcache.Cache
	seam    *moe.Seam
	work    kernel.Work

	governor     governor
	stopTouching func()
}

// Load reads the dense weights and creates the context. progress may be nil.
func (e *Engine) Load(ctx context.Context, progress func(done, total int64)) (err error) {
	options := e.config.Flash
	options.Buffered = options.Buffered || e.Plan.Stock // opened only to notice changes
	if e.files, err = e.File.OpenFiles(options); err != nil {
		return err
	}
	params := llama.ContextParams{Length: e.Plan.Context, Batch: e.Plan.Batch, Threads: e.Plan.Threads, AllLogits: e.config.AllLogits}
	if e.Plan.Stock {
		stock, err := llama.LoadStock(e.File.Shards, e.overrides())
		if err != nil {
			return fmt.Errorf("load %s: %w", e.File.Shards[0], err)
		}
		e.Model.Close()
		e.Model, e.weights = stock, nil
	} else {
		if err := e.attachSeam(); err != nil {
			return err
		}
		if err := e.loadDense(ctx, progress); err != nil {
			return err
		}
		params.Hook = e.seam
	}
	if e.Context, err = e.Model.NewContext(params); err != nil {
		return fmt.Errorf("create a context of %d tokens for %s: %w", params.Length, e.File.Shards[0], err)
	}
	return errors.Join(e.checkRoom(), e.checkRouters(ctx), e.Unchanged())
}

func (e *Engine) attachSeam() (err error) {
	config := moe.Config{
		Weights: graph.Weights{All: e.Model.Weights, Banks: e.bankNumbers(), Tables: map[*llama.Tensor]graph.Extent{}}, BetweenLayers: e.Relieve,
		Threads: e.Plan.Threads, Lookahead: !e.config.NoLookahead, Kernels: !e.config.NoKernels, Lossy: e.config.Lossy,
	}
	for _, w := range e.weights {
		if w.role == graph.Table {
			config.Weights.Tables[w.tensor] = graph.Extent{File: e.files.Shards[w.Shard], Offset: w.Offset}
		}
	}
	e.queue = flash.NewQueue(e.Plan.Readers, !e.config.PlainReaders)
	e.cache, err = expertcache.New(e.banks(), e.queue, expertcache.Config{
		Bytes: e.Plan.Cache, Align: e.config.Flash.Alignment(), Window: e.Plan.Readers, Poison: e.config.Poison,
	})
	if err != nil {
		return err
	}
	config.Cache = e.cache
	e.seam = moe.New(config)
	e.governor = e.newGovernor()
	e.startTouching()
	return e.resetSimulation()
}

// resetSimulation gives the seam an empty simulated cache, if a lossy option needs one.
func (e *Engine) resetSimulation() error {
	if !e.config.Lossy.NeedsCache() {
		return nil
	}
	simulation, err := expertcache.NewSimulation(e.banks(), e.Plan.Cache, e.config.Flash.Alignment())
	e.seam.Simulate(simulation)
	return err
}

// Close frees everything, at whatever stage the engine is.
func (e *Engine) Close() {
	if e.Context != nil {
		e.Context.Close()
	}
	if e.queue != nil {
		e.queue.Close()
	}
	if e.seam != nil {
		e.stopTouching()
		e.seam.Close()
		e.cache.Close()
	}
	e.Model.Close()
	for i := range e.memory {
		e.memory[i].Free()
	}
	if e.files != nil {
		e.files.Close()
	}
}

// Unchanged returns an error if a file is no longer the one whose header was read.
// The engine then holds weights of unknown origin and can only be closed.
func (e *Engine) Unchanged() error { return e.File.Unchanged() }

// Files returns the model's open files.
func (e *Engine) Files() *modelfile.Files { return e.files }

// Kernels names those of ours that serve this model on this CPU.
func (e *Engine) Kernels() []string {
	if e.seam == nil || e.config.NoKernels {
		return nil
	}
	return e.work.Kernels()
}

// IO says how experts are read.
func (e *Engine) IO() string {
	for _, f := range e.files.Shards {
		if !f.Direct() {
			return "buffered"
		}
	}
	if e.queue.Async() {
		return "direct-async"
	}
	return "direct"
}

// Progress returns how much of a running Decode is done, as far as is known. Any goroutine may call it.
func (e *Engine) Progress() float64 {
	if e.seam == nil {
		return 0
	}
	return e.seam.Progress()
}

// Decode appends at most Plan.Batch tokens of a prompt to the context and keeps the logits
// of the last outputs of them. After an error the context's state for these
// tokens is undefined, and the caller must rewind it.
func (e *Engine) Decode(ctx context.Context, tokens []llama.Token, outputs int) (telemetry.Step, error) {
	return e.decode(ctx, telemetry.Prefill, tokens, outputs)
}

// Next is Decode for a generated token, the kind that lossy routing applies to.
func (e *Engine) Next(ctx context.Context, token llama.Token) (telemetry.Step, error) {
	return e.decode(ctx, telemetry.Decode, []llama.Token{token}, 1)
}

func (e *Engine) decode(ctx context.Context, phase telemetry.Phase, tokens []llama.Token, outputs int) (telemetry.Step, error) {
	if err := errors.Join(context.Cause(ctx), e.Unchanged()); err != nil {
		return telemetry.Step{}, err
	}
	before := e.read()
	stop := func(error) { e.Context.Abort(true) }
	e.Context.Abort(false)
	if e.seam != nil {
		e.seam.Begin(e.Context, len(tokens), phase == telemetry.Decode)
		stop = e.seam.Fail
	}
	stopped := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		stop(context.Cause(ctx))
		close(stopped)
	})
	err := e.Context.Decode(tokens, outputs)
	if !unwatch() {
		<-stopped
		err = context.Cause(ctx)
	}
	if e.seam != nil {
		if cause := e.seam.End(); cause != nil {
			err = cause
		}
	}
	if changed := e.Unchanged(); changed != nil { // no token may come of bytes that changed under a read
		err = changed
	}
	return e.step(before, e.read(), phase, len(tokens)), err
}
