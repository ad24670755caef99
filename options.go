package bigmoe

import (
	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/flash"
	"github.com/bigmoe/bigmoe/internal/plan"
	"github.com/bigmoe/bigmoe/internal/session"
)

// Options say how a model is run. The zero value plans everything from the machine.
type Options struct {
	// Memory caps the whole process, and Cache sizes the expert cache alone, in bytes.
	Memory, Cache int64
	// CacheLimit caps a cache that is left to the plan. Reserve raises the memory
	// that the plan leaves to the system, to at most half of what is available.
	CacheLimit, Reserve int64
	// Context is the most tokens in a prompt and its answer together. The default is 4096.
	Context int
	// Batch is the most prompt tokens computed in one pass.
	Batch int
	// Threads is the number of compute threads, and Readers the number of expert reads in flight.
	Threads, Readers int
	// DenseWeights says how the weights that every token uses are held.
	DenseWeights DenseWeights

	// Only says that the model will serve just this request. The context is then
	// sized for it, and memory that would help later requests goes to the cache.
	Only *Request

	// StateDir is where long prompts' state is kept across restarts, by default
	// in the user's cache. StateLimit caps that folder, by default at 4 GiB.
	StateDir     string
	StateLimit   int64
	NoStateStore bool

	// Lossy changes answers to gain speed. Whatever shows such an answer should say so: see Info.Fidelity.
	Lossy Lossy

	// NoStream runs stock llama.cpp, mapped and without repacking: the baseline.
	NoStream bool
	// These turn one mechanism off, for diagnosis. None changes an answer.
	NoLookahead, NoKernels, NoDirectIO, NoAsyncIO bool

	// Progress follows the load. It may be nil.
	Progress Progress
	// Notice is told, from any goroutine, what the user should know but is not an error. It may be nil.
	Notice func(string)
}

// DenseWeights is a way to hold the weights that are not experts.
type DenseWeights = plan.DenseWeights

// The ways to hold dense weights.
const (
	DenseAnon = plan.Anon // in private memory, which the OS cannot drop; the default
	DenseAhwb = plan.Ahwb // in Android's hardware buffers, which it cannot swap either; the default there
	DenseMmap = plan.Mmap // mapped, and read when first used
	DenseWarm = plan.Warm // mapped, and read at load
)

// Check refuses options that could suit no model. Open calls it too.
func (o Options) Check() error { return o.EngineConfig().Check() }

func (o Options) notice(text string) {
	if o.Notice != nil {
		o.Notice(text)
	}
}

func (o Options) checkpoints() int {
	if o.Only != nil {
		return 0
	}
	return session.Checkpoints
}

// EngineConfig is for this module's own tools, which drive the engine token by token. Its type may change in any release.
func (o Options) EngineConfig() engine.Config {
	return engine.Config{
		Request: plan.Request{
			Memory: o.Memory, Cache: o.Cache, Context: o.Context, Batch: o.Batch, Threads: o.Threads, Readers: o.Readers,
			CacheLimit: o.CacheLimit, Reserve: o.Reserve, Dense: o.DenseWeights, Stock: o.NoStream, Checkpoints: o.checkpoints(),
			MoreRequests: o.Only == nil,
		},
		Flash: flash.Options{Buffered: o.NoDirectIO, Notice: o.notice},
		Lossy: o.Lossy, NoLookahead: o.NoLookahead, NoKernels: o.NoKernels, PlainReaders: o.NoAsyncIO,
	}
}
