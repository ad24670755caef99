// Package plan divides a machine's memory and cores for one model. It is pure:
// facts go in, and settings come out with their reasons.
package plan

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

// Request is what the user asked for. Zero fields are left to the plan.
type Request struct {
	Memory, Cache                    int64
	CacheLimit                       int64 // caps a cache that is left to the plan
	Reserve                          int64 // is left to the system, if that is more than the plan would leave and at most half
	Context, Batch, Threads, Readers int
	Dense                            base.DenseWeights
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
	case r.Dense != "" && r.Dense != base.Anon && r.Dense != base.Mmap && r.Dense != base.Warm && r.Dense != base.Ahwb:
		return fmt.Errorf("dense weights are held as anon, ahwb, mmap or warm, not %q", r.Dense)
	case r.Stock && (r.Memory != 0 || r.Cache != 0 || r.Dense != ""):
		return errors.New("without streaming the OS manages the memory, so a memory cap, a cache size or a way to hold dense weights cannot apply")
	}
	return nil
}

// Make plans for a process that already uses resident bytes.
func Make(r Request, m Model, facts machine.Facts, resident int64) (base.Plan, error) {
	if err := r.Check(); err != nil {
		return base.Plan{}, err
	}
	if r.Dense == base.Ahwb && !facts.HardwareBuffers {
		return base.Plan{}, errors.New("only Android can hold dense weights as ahwb: use anon, or leave the choice out")
	}
	p := planner{r: r, m: m, Plan: base.Plan{Stock: r.Stock, Readers: cmp.Or(r.Readers, defaultReaders)}}
	p.chooseThreads(facts)
	p.chooseBudget(facts, resident)
	p.chooseContext()
	p.chooseBatch()
	if r.Stock {
		p.DenseWeights, p.Summary = base.Mmap, "Not streaming: stock llama.cpp maps the whole file, and the OS decides what stays in memory."
		return p.Plan, nil
	}
	err := p.chooseWeights(facts)
	return p.Plan, err
}
