package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/machine"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
	"github.com/bigmoe/bigmoe/internal/telemetry"
)

// A Layer is one routing of a token, and the experts that it chooses from.
type Layer struct {
	Block         int // as in the file's tensor names
	Experts, Used int
	SliceBytes    []int64 // of one expert, for each of its projections
	DenseBytes    int64   // of the block

	banks []int
}

// ExpertBytes returns the size of one expert.
func (l Layer) ExpertBytes() (bytes int64) {
	for _, slice := range l.SliceBytes {
		bytes += slice
	}
	return bytes
}

func (e *Engine) describeLayers(survey *graph.Survey) {
	banks, dense := e.bankNumbers(), map[int]int64{}
	for _, w := range e.weights {
		if w.role == graph.Dense {
			dense[blockOf(w.Name)] += w.Size
		}
	}
	for _, shape := range survey.Layers {
		block := blockOf(shape.Banks[0].Name())
		l := Layer{Block: block, Experts: int(shape.Banks[0].NE[2]), Used: shape.Used, DenseBytes: dense[block]}
		for _, t := range shape.Banks {
			if bank, streamed := banks[t]; streamed {
				l.banks, l.SliceBytes = append(l.banks, bank), append(l.SliceBytes, t.NB[2])
			}
		}
		if len(l.banks) > 0 {
			e.Layers = append(e.Layers, l)
			e.Facts.TokenExperts += int64(l.Used) * l.ExpertBytes()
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
func (e *Engine) Activities() (layers [][]expertcache.Activity) {
	for i := 0; e.cache != nil && i < len(e.Layers); i++ {
		layers = append(layers, e.cache.Activities(e.Layers[i].banks[0]))
	}
	return layers
}

// A Trace is every routing choice and every read of one batch.
type Trace struct {
	Routes []Route
	Reads  []Read
}

// A Route is one token's choice of one expert.
type Route struct {
	Layer, Position int // an index into Layers, and the token's place in the context
	Rank, Expert    int
	Weight          float32 // before any dropping; NaN where the model does not tell
	Residency       expertcache.Residency
	Dropped         bool
}

// A Read is one read of one projection of an expert.
type Read struct {
	Layer, Projection, Expert int
	Guess                     bool
	Offset, Size, Read        int64 // of the slice; Read is the whole pages that cover it
	Latency                   time.Duration
}

// Trace returns what was noted since it was last called, for a batch whose
// last token has that position, and goes on noting if keep is set.
func (e *Engine) Trace(last int, keep bool) (t Trace) {
	if e.seam == nil {
		return t
	}
	locate := func(bank int) (layer, projection int) {
		layer = max(0, slices.IndexFunc(e.Layers, func(l Layer) bool { return slices.Contains(l.banks, bank) }))
		return layer, slices.Index(e.Layers[layer].banks, bank)
	}
	for _, r := range e.seam.Notes(keep) {
		layer, _ := locate(r.Bank)
		t.Routes = append(t.Routes, Route{layer, last - r.Age, r.Rank, r.Expert, r.Weight, r.Residency, r.Dropped})
	}
	for _, f := range e.cache.Fetches(keep) {
		layer, projection := locate(f.Bank)
		t.Reads = append(t.Reads, Read{layer, projection, f.Expert, f.Guess, f.Offset, f.Size, f.Read, f.Latency})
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

func (e *Engine) step(a, b reading, phase telemetry.Phase, tokens int) telemetry.Step {
	s := telemetry.Step{
		Phase: phase, Tokens: tokens, Wall: b.at.Sub(a.at),
		CPU:         growth(a.process.CPU, b.process.CPU),
		ReadBytes:   growth(a.process.DiskRead, b.process.DiskRead),
		MajorFaults: growth(a.process.MajorFaults, b.process.MajorFaults),
		MinorFaults: growth(a.process.MinorFaults, b.process.MinorFaults),
		RSS:         growth(0, b.process.RSS),
		PeakRSS:     growth(0, b.process.PeakRSS),
		Swapped:     growth(0, b.process.Swapped),
		Temperature: telemetry.Ratio(growth(0, machine.Temperature()), telemetry.Measured(1000.0)),
	}
	if e.seam != nil && e.Facts.Experts > 0 {
		stall := b.stalled - a.stalled
		s.Stall, s.Compute = telemetry.Measured(stall), telemetry.Measured(s.Wall-stall)
		s.ReadBytes = growth(a.cache.ReadBytes, b.cache.ReadBytes)
		s.WantedBytes = growth(a.cache.WantedBytes, b.cache.WantedBytes)
		s.HitBytes = growth(a.cache.HitBytes, b.cache.HitBytes)
		s.CacheBytes = telemetry.Measured(b.cache.Size)
		s.EarlyBytes = growth(a.cache.EarlyBytes, b.cache.EarlyBytes)
	}
	return s
}

func growth[T ~int64](from, to T) telemetry.Maybe[T] {
	if from == machine.Unmeasured || to == machine.Unmeasured {
		return telemetry.Maybe[T]{}
	}
	return telemetry.Measured(to - from)
}
