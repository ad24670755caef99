package engine

import (
	"errors"
	"fmt"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/engine/plan"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/flash"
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

	// Open calls these in this order, and again if it starts again. Each may be nil. The first two
	// come before any weight is read, and may refuse the model or change what they are given.
	Outlined func(o Outline, r *plan.Request) error
	Planned  func(*base.Plan) error
	Progress base.Progress

	beforeLoad func(*Engine) // for verifying, and tests
	available  func() int64  // lets tests stand in for the memory that the machine has left
}

// An Outline is what is known of a model before it is planned. Vocab lasts as long as the engine.
type Outline struct {
	Path, Architecture, Template string
	Vocab                        *llama.Vocab
	TrainedContext               int
	Lossy                        base.Lossy // in force
}

// ConfigOf reads the library's Options. It cannot name a type above it, so the compiler keeps these fields alike.
func ConfigOf[Request any](o struct {
	Memory, Cache, CacheLimit, Reserve                      int64
	Context, Batch, Threads, Readers                        int
	DenseWeights                                            base.DenseWeights
	GoTemplate                                              base.GoTemplate
	Only                                                    *Request
	StateDir                                                string
	StateLimit                                              int64
	NoStateStore                                            bool
	Lossy                                                   base.Lossy
	NoStream, NoLookahead, NoKernels, NoDirectIO, NoAsyncIO bool
	Progress                                                base.Progress
	Notice                                                  func(string)
}) Config {
	return Config{
		Request: plan.Request{
			Memory: o.Memory, Cache: o.Cache, Context: o.Context, Batch: o.Batch, Threads: o.Threads, Readers: o.Readers,
			CacheLimit: o.CacheLimit, Reserve: o.Reserve, Dense: o.DenseWeights, Stock: o.NoStream,
		},
		Flash: flash.Options{Buffered: o.NoDirectIO, Notice: o.Notice}, Progress: o.Progress,
		Lossy: o.Lossy, NoLookahead: o.NoLookahead, NoKernels: o.NoKernels, PlainReaders: o.NoAsyncIO,
	}
}

// Notice tells the user what they should know, if anyone listens.
func (c Config) Notice(format string, args ...any) {
	if c.Flash.Notice != nil {
		c.Flash.Notice(fmt.Sprintf(format, args...))
	}
}

// Check refuses a configuration that no model could run with.
func (c Config) Check() error {
	if c.Stock && c.Lossy.NeedsCache() {
		return errors.New("dropping cold experts and cache-aware routing need the expert cache, so streaming cannot be off")
	}
	return errors.Join(c.Request.Check(), c.Lossy.Check())
}
