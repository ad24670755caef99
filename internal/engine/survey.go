package engine

import (
	"cmp"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/bigmoe/bigmoe/internal/engine/plan"
	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/gguf/modelfile"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// makePlan surveys the model and plans it. It reads no weights.
func (e *Engine) makePlan() error {
	if err := e.survey(); err != nil {
		return fmt.Errorf("%s: %w", e.file.Shards[0], err)
	}
	debug.FreeOSMemory() // so that what was needed only for reading headers is not charged
	llama.TrimHeap()
	facts, err := machine.Read()
	if err != nil {
		return err
	}
	resident := max(0, machine.Usage().RSS)
	e.plan, err = plan.Make(e.config.Request, e.facts, facts, resident)
	if err != nil || e.plan.Context <= plan.UsualContext {
		return err
	}
	// In a short context, attention's scratch memory reuses the feed-forward's, and its growth does not show.
	err = e.reserving(func() error {
		long, err := graph.NewSurvey(e.model).Measure(e.contextParams(e.plan.Context, plan.BaseBatch, 1), 1)
		e.facts.Compute.PerToken = max(e.facts.Compute.PerToken, long.Compute/int64(e.plan.Context))
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", e.file.Shards[0], err)
	}
	e.plan, err = plan.Make(e.config.Request, e.facts, facts, resident)
	return err
}

func (e *Engine) survey() error {
	survey := graph.NewSurvey(e.model)
	if !e.config.NoKernels && !e.config.Stock {
		survey.Kernels = map[string]bool{}
	}
	if err := e.measureContext(survey); err != nil {
		return err
	}
	if err := e.sortWeights(survey); err != nil {
		return err
	}
	e.describeLayers(survey)
	e.kernels = slices.Sorted(maps.Keys(survey.Kernels))
	return e.checkLayers()
}

// measureContext finds a context's size from two short ones, before it is known how long the real one can be.
func (e *Engine) measureContext(survey *graph.Survey) error {
	// Past the sliding window, if the context reaches that far, growth is linear.
	short := offheap.RoundUp(min(e.model.Window()+plan.BaseBatch, plan.UsualContext), plan.BaseBatch)
	const further = plan.ContextUnit
	params := e.contextParams(short, plan.BaseBatch, 1)
	a, err := survey.Measure(params, plan.BaseBatch/8)
	if err != nil {
		return err
	}
	params.Length += further
	b, err := survey.Measure(params, 1)
	if err != nil {
		return err
	}
	line := func(a, b int64) plan.Line {
		perToken := max(0, b-a) / further
		return plan.Line{Fixed: max(0, a-perToken*int64(short)), PerToken: perToken}
	}
	e.facts.State, e.facts.Compute = line(a.State, b.State), line(a.Compute, b.Compute)
	e.facts.TrainedContext, e.facts.Window, e.facts.NeedsCheckpoints = e.model.TrainedContext(), e.model.Window(), e.NeedsCheckpoints()
	return nil
}

// A weight is a tensor of the model, where it is in the file, and where it will live.
type weight struct {
	tensor *llama.Tensor
	modelfile.Tensor
	role graph.Role
}

func (e *Engine) sortWeights(survey *graph.Survey) error {
	m := &e.facts
	for _, t := range e.model.Weights {
		w := weight{tensor: t, Tensor: e.file.Tensors[t.Name()], role: survey.Role(t)}
		if w.Size != t.Bytes() || w.Type != t.Type {
			return fmt.Errorf("llama.cpp's tensor %q is not the one in the file", t.Name())
		}
		if w.role == graph.Table && w.Size < e.file.Size/256 { // not worth a read for every token
			w.role = graph.Dense
		}
		switch w.role {
		case graph.Dense:
			m.Dense += w.Size
		case graph.Table:
			m.Tables += w.Size
		case graph.Experts:
			m.Experts += w.Size
		}
		e.weights = append(e.weights, w)
	}
	slices.SortFunc(e.weights, func(a, b weight) int { return cmp.Or(cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Offset, b.Offset)) })
	m.LeastCache, m.FullCache = expertcache.Range(e.banks(), e.config.Flash.Alignment())
	if m.Bookkeeping = expertcache.Bookkeeping(e.banks()); e.config.Lossy.NeedsCache() {
		m.Bookkeeping *= 2 // for the simulated cache
	}
	return nil
}

// banks lists the expert tensors in file order, with their files once those are open.
func (e *Engine) banks() (banks []expertcache.Bank) {
	for _, w := range e.weights {
		if w.role != graph.Experts {
			continue
		}
		bank := expertcache.Bank{Offset: w.Offset, Size: w.tensor.NB[2], Experts: int(w.tensor.NE[2])}
		if e.files != nil {
			bank.File = e.files.Shards[w.Shard]
		}
		banks = append(banks, bank)
	}
	return banks
}

func (e *Engine) bankNumbers() map[*llama.Tensor]int {
	numbers := map[*llama.Tensor]int{}
	for _, w := range e.weights {
		if w.role == graph.Experts {
			numbers[w.tensor] = len(numbers)
		}
	}
	return numbers
}
