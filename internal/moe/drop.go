package moe

import (
	"slices"

	"github.com/bigmoe/bigmoe/internal/llama"
)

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
