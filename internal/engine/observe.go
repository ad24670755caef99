package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

func (e *Engine) describeLayers(survey *graph.Survey) {
	banks, dense := e.bankNumbers(), map[int]int64{}
	for _, w := range e.weights {
		if w.role == graph.Dense {
			dense[blockOf(w.Name)] += w.Size
		}
	}
	for _, shape := range survey.Layers {
		block := blockOf(shape.Banks[0].Name())
		l := base.Layer{Block: block, Experts: int(shape.Banks[0].NE[2]), Used: shape.Used, DenseBytes: dense[block]}
		var own []int
		for _, t := range shape.Banks {
			if bank, streamed := banks[t]; streamed {
				own, l.SliceBytes = append(own, bank), append(l.SliceBytes, t.NB[2])
			}
		}
		if len(own) > 0 {
			e.layers, e.banksOf = append(e.layers, l), append(e.banksOf, own)
			e.facts.TokenExperts += int64(l.Used) * l.ExpertBytes()
		}
	}
}

func blockOf(tensor string) int {
	block := -1
	_, _ = fmt.Sscanf(tensor, "blk.%d.", &block)
	return block
}

// Activities returns what the latest batch did with each expert of each layer,
// or nil without a cache. Any goroutine may call it.
func (e *Engine) Activities() (layers [][]base.Activity) {
	for i := 0; e.cache != nil && i < len(e.layers); i++ {
		layers = append(layers, e.cache.Activities(e.banksOf[i][0]))
	}
	return layers
}

// Trace returns what was noted since it was last called, for a batch whose
// last token has that position, and goes on noting if keep is set.
func (e *Engine) Trace(last int, keep bool) (t base.Trace) {
	if e.seam == nil {
		return t
	}
	locate := func(bank int) (layer, projection int) {
		layer = max(0, slices.IndexFunc(e.banksOf, func(banks []int) bool { return slices.Contains(banks, bank) }))
		return layer, slices.Index(e.banksOf[layer], bank)
	}
	t = base.Trace{Routes: e.seam.Notes(keep), Reads: e.cache.Fetches(keep)}
	for i, r := range t.Routes {
		t.Routes[i].Layer, _ = locate(r.Layer)
		t.Routes[i].Position += last
	}
	for i, r := range t.Reads {
		t.Reads[i].Layer, t.Reads[i].Projection = locate(r.Layer)
	}
	return t
}

// A reading is the counters at one moment.
type reading struct {
	at      time.Time
	process machine.Process
	cache   expertcache.Stats
	stalled time.Duration
}

func (e *Engine) read() reading {
	r := reading{at: time.Now(), process: machine.Usage()}
	if e.seam != nil {
		r.cache, r.stalled = e.cache.Stats(), e.seam.Stalled()
	}
	return r
}

func (e *Engine) step(a, b reading, phase base.Phase, tokens int) base.Step {
	s := base.Step{
		Phase: phase, Tokens: tokens, Wall: b.at.Sub(a.at),
		CPU:         growth(a.process.CPU, b.process.CPU),
		ReadBytes:   growth(a.process.DiskRead, b.process.DiskRead),
		MajorFaults: growth(a.process.MajorFaults, b.process.MajorFaults),
		MinorFaults: growth(a.process.MinorFaults, b.process.MinorFaults),
		RSS:         growth(0, b.process.RSS),
		PeakRSS:     growth(0, b.process.PeakRSS),
		Swapped:     growth(0, b.process.Swapped),
		Temperature: base.Ratio(growth(0, machine.Temperature()), base.Measured(1000.0)),
	}
	if e.seam != nil && e.facts.Experts > 0 {
		stall := b.stalled - a.stalled
		s.Stall, s.Compute = base.Measured(stall), base.Measured(s.Wall-stall)
		s.ReadBytes = growth(a.cache.ReadBytes, b.cache.ReadBytes)
		s.WantedBytes = growth(a.cache.WantedBytes, b.cache.WantedBytes)
		s.HitBytes = growth(a.cache.HitBytes, b.cache.HitBytes)
		s.CacheBytes = base.Measured(b.cache.Size)
		s.EarlyBytes = growth(a.cache.EarlyBytes, b.cache.EarlyBytes)
	}
	return s
}

func growth[T ~int64](from, to T) base.Maybe[T] {
	if from == machine.Unmeasured || to == machine.Unmeasured {
		return base.Maybe[T]{}
	}
	return base.Measured(to - from)
}
