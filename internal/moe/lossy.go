package moe

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/llama"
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
	var canDrop, canSteer bool
	for i := range s.graph.layers {
		l := &s.graph.layers[i]
		used := int(l.ids.NE[0])
		canDrop = canDrop || used > 1 && s.weightsOf(l) != nil
		canSteer = canSteer || l.steered && used > 1 && used < l.experts
	}
	switch {
	case s.Lossy.DropCold > 0 && !canDrop:
		return errors.New("cold experts cannot be dropped: that needs a model that mixes two or more experts by weight")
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

// weightsOf returns the weights that will mix a layer's experts, if they are known before the experts run.
func (s *Seam) weightsOf(l *layer) *llama.Tensor {
	if l.weightsSought {
		return l.weights
	}
	l.weightsSought = true
	for _, node := range s.graph.nodes[l.position:] {
		if w := node.Src[1]; node.Op == llama.OpMul && w.NE == [4]int64{1, l.ids.NE[0], l.ids.NE[1], 1} && s.fromRouter(w, l.ids) {
			if slices.Contains(s.graph.nodes[:l.position], w) {
				l.weights = w
			}
			break
		}
	}
	return l.weights
}

// fromRouter tells a router's scores, picked by ids, from an expert's constant scale, which is picked the same way.
func (s *Seam) fromRouter(t, ids *llama.Tensor) bool {
	for steps := 0; t != nil && steps < 16; t, steps = t.Src[0], steps+1 {
		if t.Op == llama.OpGetRows {
			return t.Src[1] == ids && s.findProduct(t.Src[0]) != nil
		}
	}
	return false
}

func weightAt(weights *llama.Tensor, rank, token int) *float32 {
	return (*float32)(weights.Row(rank, token))
}

// dropCold marks the choices of one token that are to be skipped, and moves their weight to the others.
func (s *Seam) dropCold(l *layer, token int, dropped []bool) {
	weights := s.weightsOf(l)
	if weights == nil {
		return
	}
	var all, kept float64
	strongest := 0
	for rank := range dropped {
		all += float64(*weightAt(weights, rank, token))
		if *weightAt(weights, rank, token) > *weightAt(weights, strongest, token) {
			strongest = rank
		}
	}
	for rank := range dropped {
		weight := float64(*weightAt(weights, rank, token))
		dropped[rank] = rank != strongest && weight < all*s.Lossy.DropCold/float64(len(dropped)) && !s.held(l, l.ids.Int(rank, token))
		if !dropped[rank] {
			kept += weight
		}
	}
	for rank := range dropped {
		if weight := weightAt(weights, rank, token); dropped[rank] {
			*weight = 0
		} else if !s.Lossy.DropNoRescale && kept > 0 {
			*weight *= float32(all / kept)
		}
	}
}

// steering is the state of cache-aware routing.
type steering struct {
	ranges map[int]*runningMean // of max(z) - min(z), by a layer's first bank
	scores []float64
}

type runningMean struct{ sum, n float64 }

// steer computes the node that sorts a layer's experts by score, and then
// moves the cache-aware choice to the front, in the router's own order.
func (s *Seam) steer(j *job, worker *llama.Worker) {
	worker.RunCopy(&j.original)
	l, scores := &s.graph.layers[j.layer], j.node.Src[0]
	if !s.generating {
		return
	}
	order := unsafe.Slice((*int32)(j.node.Data), l.experts)
	z, logarithm := s.steering.scores[:0], isProbability(scores)
	low, high := math.Inf(1), math.Inf(-1)
	for _, score := range unsafe.Slice((*float32)(scores.Data), l.experts) {
		value := float64(score)
		if logarithm { // the logits, less a constant
			value = math.Log(max(value, 0))
		}
		if z = append(z, value); !math.IsInf(value, -1) { // as the experts of the groups not chosen are
			low, high = min(low, value), max(high, value)
		}
	}
	s.steering.scores = z
	mean := s.steering.ranges[l.banks[0]]
	if mean == nil {
		mean = &runningMean{}
		s.steering.ranges[l.banks[0]] = mean
	}
	mean.sum, mean.n = mean.sum+high-low, mean.n+1

	used := int(l.ids.NE[0])
	for rank, expert := range order {
		if rank < min(2, used-1) || s.held(l, int(expert)) {
			z[expert] += s.Lossy.CacheAware * mean.sum / mean.n
		}
	}
	// Each expert in turn displaces the weakest of those chosen, if it is stronger.
	for next := used; next < len(order); next++ {
		weakest := 0
		for rank := range used {
			if z[order[rank]] <= z[order[weakest]] {
				weakest = rank
			}
		}
		if expert := order[next]; z[expert] > z[order[weakest]] {
			order[next] = order[weakest]
			copy(order[weakest:used], order[weakest+1:used])
			order[used-1] = expert
		}
	}
}

// isProbability reports whether scores are a softmax's output, at most masked by group.
func isProbability(scores *llama.Tensor) bool {
	for scores.Op == llama.OpReshape || scores.Op == llama.OpSetRows || scores.Op == llama.OpGetRows {
		scores = scores.Src[0]
	}
	return scores.Op == llama.OpSoftMax
}
