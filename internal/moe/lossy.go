package moe

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bigmoe/bigmoe/internal/expertcache"
)

// Lossy trades quality for speed. Its zero value changes nothing.
type Lossy struct {
	// ExpertsUsed routes each token to this many experts instead of the model's own number.
	ExpertsUsed int
	// DropCold skips a routed expert that is not cached and has less than
	// DropCold/k of the token's routing weight, never the strongest, and scales up the rest.
	DropCold float64
	// DropInPrefill drops in the prompt too, and DropNoRescale leaves the other weights as they are.
	DropInPrefill, DropNoRescale bool
	// CacheAware raises the selection scores of cached experts, and of the
	// router's own first two, by this share of the layer's usual range of scores
	// (Skliar et al., arXiv 2412.00099). It applies to generated tokens.
	CacheAware float64
}

// NeedsCache reports whether routing depends on what is cached.
func (l Lossy) NeedsCache() bool { return l.DropCold > 0 || l.CacheAware > 0 }

// Check refuses values that mean nothing.
func (l Lossy) Check() error {
	share := func(f float64) bool { return f >= 0 && f <= 1 }
	switch {
	case l.ExpertsUsed < 0:
		return fmt.Errorf("the number of experts to use cannot be %d", l.ExpertsUsed)
	case !share(l.DropCold):
		return fmt.Errorf("the threshold for dropping cold experts must be between 0 and 1, not %g", l.DropCold)
	case !share(l.CacheAware):
		return fmt.Errorf("the strength of cache-aware routing must be between 0 and 1, not %g", l.CacheAware)
	}
	return nil
}

// CheckLossy returns an error if a lossy option can do nothing in the graph that ran last.
func (s *Seam) CheckLossy() error {
	var canDrop, canSteer, sharesRouter bool
	for i := range s.graph.layers {
		l := &s.graph.layers[i]
		used := int(l.ids.NE[0])
		canDrop = canDrop || used > 1 && s.weightsOf(l) != nil
		canSteer = canSteer || l.steered && used > 1 && used < l.experts
		if router := s.findProduct(l.ids); l.steered && router != nil && i+1 < len(s.graph.layers) {
			sharesRouter = sharesRouter || router == s.findProduct(s.graph.layers[i+1].ids)
		}
	}
	switch {
	case s.Lossy.DropCold > 0 && !canDrop:
		return errors.New("cold experts cannot be dropped: that needs a model that mixes two or more experts by weight")
	case sharesRouter: // as in GroveMoE, where each bank sorts the scores for itself
		return errors.New("cache-aware routing cannot apply: this model's router chooses from two banks of experts, which would no longer match")
	case s.Lossy.CacheAware > 0 && !canSteer:
		return errors.New("cache-aware routing cannot apply: it needs a router that picks two or more experts, but not all, by score")
	}
	return nil
}

// held reports whether the simulated cache has all of an expert. The real one
// would make the answer depend on which read happened to finish.
func (s *Seam) held(l *layer, expert int) bool {
	return !slices.ContainsFunc(l.banks, func(bank int) bool {
		return s.Simulation.Residency(s.Simulation.Key(bank, expert)) != expertcache.Held
	})
}
