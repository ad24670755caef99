// Package engine runs one model: it plans, places the weights, and turns batches of tokens into logits.
package engine

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/machine"
	"github.com/bigmoe/bigmoe/internal/modelfile"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
	"github.com/bigmoe/bigmoe/internal/offheap"
	"github.com/bigmoe/bigmoe/internal/plan"
)

// Inspect opens a model as far as its structure and tokenizer, and reads no weights.
func Inspect(path string) (*Engine, error) {
	file, model, err := loadRehearsed(path, nil, func(path string, cause error) error {
		return fmt.Errorf("llama.cpp %s cannot load %s (%w): if the model is newer than that, update BigMoe; otherwise download it again",
			llama.Version(), path, cause)
	})
	if err != nil {
		return nil, err
	}
	e := &Engine{File: file, Model: model}
	if model.HasEncoder() {
		e.Close()
		return nil, fmt.Errorf("%s: %w", file.Shards[0], llama.ErrNotGenerative)
	}
	if model.TrainedContext() < 0 || model.Window() < 0 { // they size contexts that no rehearsal has tried
		e.Close()
		return nil, fmt.Errorf("%s: its context_length or sliding_window is over two billion tokens; download it again", file.Shards[0])
	}
	return e, nil
}

// Prepare surveys the model and makes the plan. It reads no weights.
func (e *Engine) Prepare(config Config) error {
	if err := config.Check(); err != nil {
		return err
	}
	e.config = config
	if err := e.survey(); err != nil {
		return fmt.Errorf("%s: %w", e.File.Shards[0], err)
	}
	debug.FreeOSMemory() // so that what was needed only for reading headers is not charged
	llama.TrimHeap()
	facts, err := machine.Read()
	if err != nil {
		return err
	}
	resident := max(0, machine.Usage().RSS)
	e.Plan, err = plan.Make(config.Request, e.Facts, facts, resident)
	if err != nil || e.Plan.Stock || e.Plan.Context <= plan.DefaultContext {
		return err
	}
	if err := e.measureLongContext(); err != nil {
		return fmt.Errorf("%s: %w", e.File.Shards[0], err)
	}
	e.Plan, err = plan.Make(config.Request, e.Facts, facts, resident)
	return err
}

// measureLongContext corrects the compute buffers' size once the context is known to fit. In
// a short one, attention's scratch memory reuses the feed-forward's, and its growth does not show.
func (e *Engine) measureLongContext() error {
	params := llama.ContextParams{Length: e.Plan.Context, Batch: plan.BaseBatch, Threads: 1, AllLogits: e.config.AllLogits}
	long, err := graph.NewSurvey(e.Model).Measure(params, 1)
	e.Facts.Compute = plan.Line{Fixed: long.Compute}
	return err
}

func (e *Engine) survey() error {
	if err := e.overrideExpertsUsed(); err != nil {
		return err
	}
	survey := graph.NewSurvey(e.Model)
	if err := e.measureContext(survey); err != nil {
		return err
	}
	if err := e.sortWeights(survey); err != nil {
		return err
	}
	e.describeLayers(survey)
	e.work = survey.Work
	return e.checkLayers()
}

// measureContext finds a context's size from two short ones, since llama.cpp
// touches all of a context as it creates it, and the real one may not fit.
func (e *Engine) measureContext(survey *graph.Survey) error {
	// Past the sliding window, if the context reaches that far, growth is linear.
	short := offheap.RoundUp(min(e.Model.Window()+plan.BaseBatch, cmp.Or(e.config.Context, plan.DefaultContext)), plan.BaseBatch)
	const further = plan.ContextUnit
	params := llama.ContextParams{Length: short, Batch: plan.BaseBatch, Threads: 1, AllLogits: e.config.AllLogits}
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
	e.Facts.State, e.Facts.Compute = line(a.State, b.State), line(a.Compute, b.Compute)
	e.Facts.TrainedContext, e.Facts.Window = e.Model.TrainedContext(), e.Model.Window()
	return nil
}

// A weight is a tensor of the model, where it is in the file, and where it will live.
type weight struct {
	tensor *llama.Tensor
	modelfile.Tensor
	role graph.Role
}

func (e *Engine) sortWeights(survey *graph.Survey) error {
	m := &e.Facts
	for _, t := range e.Model.Weights {
		w := weight{tensor: t, Tensor: e.File.Tensors[t.Name()], role: survey.Role(t)}
		if w.Size != t.Bytes() || w.Type != t.Type {
			return fmt.Errorf("llama.cpp's tensor %q is not the one in the file", t.Name())
		}
		if w.role == graph.Table && w.Size < e.File.Size/256 { // not worth a read for every token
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
