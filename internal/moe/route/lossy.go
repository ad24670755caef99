package route

import (
	"errors"
	"slices"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
)

// lossy is the options that route by what is cached, and their state.
type lossy struct {
	base.Lossy
	graph      *graph.Graph
	simulation *expertcache.Simulation // nil unless an option needs it
	generating bool                    // the batch is a generated token

	ranges map[int]runningMean // of max(z) - min(z), by a layer's first bank
	chosen []float64
}

// check returns an error if a lossy option can do nothing in the graph that ran last.
func (o *lossy) check() error {
	var canDrop, canSteer, sharesRouter bool
	for i := range o.graph.Layers {
		l := &o.graph.Layers[i]
		used := int(l.IDs.NE[0])
		canDrop = canDrop || used > 1 && o.graph.Mix(l) != nil
		canSteer = canSteer || l.Steered && used > 1 && used < l.Experts
		sharesRouter = sharesRouter || l.Steered && i+1 < len(o.graph.Layers) && o.graph.SameRouter(l, &o.graph.Layers[i+1])
	}
	switch {
	case o.DropCold > 0 && !canDrop:
		return errors.New("cold experts cannot be dropped: that needs a model that mixes two or more experts by weight")
	case sharesRouter: // as in GroveMoE, where each bank sorts the scores for itself
		return errors.New("cache-aware routing cannot apply: this model's router chooses from two banks of experts, which would no longer match")
	case o.CacheAware > 0 && !canSteer:
		return errors.New("cache-aware routing cannot apply: it needs a router that picks two or more experts, but not all, by score")
	}
	return nil
}

// held reports whether the simulated cache has all of an expert. The real one
// would make the answer depend on which read happened to finish.
func (o *lossy) held(l *graph.Layer, expert int) bool {
	return !slices.ContainsFunc(l.Banks, func(bank int) bool {
		return o.simulation.Residency(o.simulation.Key(bank, expert)) != base.Held
	})
}
