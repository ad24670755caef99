// Package plan divides a machine's memory and cores for one model. It is pure:
// facts go in, and settings come out with their reasons.
package plan

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/bigmoe/bigmoe/internal/machine"
	"github.com/bigmoe/bigmoe/internal/size"
)

// DenseWeights says how the weights that every token uses are held.
type DenseWeights string

// The ways to hold dense weights.
const (
	Anon DenseWeights = "anon" // copied to private memory, which the OS cannot simply drop
	Mmap DenseWeights = "mmap" // mapped, and read when first used
	Warm DenseWeights = "warm" // mapped, and read at load
	Ahwb DenseWeights = "ahwb" // copied to Android's hardware buffers, which the OS cannot swap either
)

// Request is what the user asked for. Zero fields are left to the plan.
type Request struct {
	Memory, Cache                    int64
	CacheLimit                       int64 // caps a cache that is left to the plan
	Reserve                          int64 // is left to the system, if that is more than the plan would leave and at most half
	Context, Batch, Threads, Readers int
	Dense                            DenseWeights
	Stock                            bool // leave everything to llama.cpp and the page cache
	Checkpoints                      int  // copies of the state that cannot be rewound
	MoreRequests                     bool // requests will arrive after the plan is made
}

// Model is what a plan needs to know of a model. Sizes are in bytes.
type Model struct {
	Dense, Tables, Experts int64
	TokenExperts           int64 // that one token is routed to
	LeastCache, FullCache  int64
	Bookkeeping            int64 // of a cache of any size
	TrainedContext         int
	Window                 int // of sliding attention, or 0
	// State and Compute give a context's memory by its length, at BaseBatch.
	State, Compute Line
}

// Line is a size that grows with the context's length.
type Line struct{ Fixed, PerToken int64 }

func (l Line) at(tokens int) int64 { return l.Fixed + l.PerToken*int64(tokens) }

const (
	// BaseBatch is llama.cpp's default batch, and the one that models are measured at.
	BaseBatch = 512
	// DefaultContext is the context when none is asked for.
	DefaultContext = 4096
	// ContextUnit is the multiple that llama.cpp rounds contexts up to.
	ContextUnit = 256
	// MaxContext, MaxBatch, MaxThreads and MaxReaders bound a Request.
	MaxContext, MaxBatch, MaxThreads, MaxReaders = 1 << 24, 1 << 14, 512, 64

	// RequestMemory is set aside for all the requests that are being read, tokenised or kept waiting.
	RequestMemory = 64 * size.MiB

	largestAutoBatch = 2048
	defaultReaders   = 4
)

// Plan is how a model will run. Sizes are in bytes.
type Plan struct {
	Stock                            bool
	Threads, Readers, Context, Batch int
	DenseWeights                     DenseWeights

	// Reserve is the memory left to the system, for which the cache shrinks if it must.
	Reserve int64
	// Budget is the most that the process may use. The five parts below it add up to Total.
	Budget                                int64
	Program, Dense, State, Compute, Cache int64

	// Summary says in a sentence how the model runs, and Reasons explain each choice.
	Summary string
	Reasons []Reason
	// Notices are choices that the user would not expect.
	Notices []string
}

// A Reason explains one choice.
type Reason struct{ Subject, Choice, Why string }

// Total returns the memory that the plan uses at most.
func (p Plan) Total() int64 { return p.Program + p.Dense + p.State + p.Compute + p.Cache }

// MemoryError reports that no plan fits.
type MemoryError struct {
	Need, Have int64
	Detail     string
}

func (e *MemoryError) Error() string {
	return fmt.Sprintf("not enough memory: this needs at least %s and may use %s (%s)", size.Format(e.Need), size.Format(e.Have), e.Detail)
}

// Check refuses a request that no model or machine could meet.
func (r Request) Check() error {
	within := func(name string, value, most int) error {
		if value < 0 || value > most {
			return fmt.Errorf("%s must be between 1 and %d, not %d", name, most, value)
		}
		return nil
	}
	err := cmp.Or(within("the context", r.Context, MaxContext), within("the batch size", r.Batch, MaxBatch),
		within("the number of threads", r.Threads, MaxThreads), within("the number of readers", r.Readers, MaxReaders))
	switch {
	case err != nil:
		return err
	case min(r.Memory, r.Cache, r.CacheLimit, r.Reserve) < 0:
		return errors.New("a size cannot be negative")
	case r.Dense != "" && r.Dense != Anon && r.Dense != Mmap && r.Dense != Warm && r.Dense != Ahwb:
		return fmt.Errorf("dense weights are held as anon, ahwb, mmap or warm, not %q", r.Dense)
	case r.Stock && (r.Memory != 0 || r.Cache != 0 || r.Dense != ""):
		return errors.New("without streaming the OS manages the memory, so a memory cap, a cache size or a way to hold dense weights cannot apply")
	}
	return nil
}

// Make plans for a process that already uses resident bytes.
func Make(r Request, m Model, facts machine.Facts, resident int64) (Plan, error) {
	if err := r.Check(); err != nil {
		return Plan{}, err
	}
	if r.Dense == Ahwb && !facts.HardwareBuffers {
		return Plan{}, errors.New("only Android can hold dense weights as ahwb: use anon, or leave the choice out")
	}
	p := planner{r: r, m: m, Plan: Plan{Stock: r.Stock, Readers: cmp.Or(r.Readers, defaultReaders)}}
	p.chooseThreads(facts)
	p.chooseBudget(facts, resident)
	p.chooseContext()
	p.chooseBatch()
	if r.Stock {
		p.DenseWeights, p.Summary = Mmap, "Not streaming: stock llama.cpp maps the whole file, and the OS decides what stays in memory."
		return p.Plan, nil
	}
	err := p.chooseWeights(facts)
	return p.Plan, err
}
