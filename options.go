package bigmoe

import (
	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/session"
)

// Options say how a model is run. The zero value plans everything from the machine.
type Options struct {
	// Memory caps the whole process, and Cache sizes the expert cache alone, in bytes.
	Memory, Cache int64
	// CacheLimit caps a cache that is left to the plan. Reserve raises the memory
	// that the plan leaves to the system, to at most half of what is available.
	CacheLimit, Reserve int64
	// Context caps the tokens of a prompt and its answer together. Without it the context
	// grows as it is needed, up to what the model was trained for or memory allows.
	Context int
	// Batch is the most prompt tokens computed in one pass.
	Batch int
	// Threads is the number of compute threads, and Readers the number of expert reads in flight.
	Threads, Readers int
	// DenseWeights says how the weights that every token uses are held.
	DenseWeights DenseWeights

	// GoTemplate is how a model of Ollama's chats, if its file has no chat template.
	GoTemplate GoTemplate

	// Only says that the model will serve just this request. Memory that would help later
	// requests then goes to the cache, and the store is used only if StateDir is set.
	Only *Request

	// StateDir is where long prompts' state is kept across restarts, by default
	// in the user's cache. StateLimit caps that folder, by default at a quarter of the free disk.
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

// Check refuses options that could suit no model. Open calls it too.
func (o Options) Check() error { return engine.ConfigOf(o).Check() }

func (o Options) config() session.Config {
	return session.Config{
		Config: engine.ConfigOf(o), GoTemplate: o.GoTemplate, Only: (*base.Request)(o.Only),
		StateDir: o.StateDir, StateLimit: o.StateLimit, NoStateStore: o.NoStateStore,
	}
}
