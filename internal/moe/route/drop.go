package route

import (
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
)

func weightAt(weights *llama.Tensor, rank, token int) *float32 {
	return (*float32)(weights.Row(rank, token))
}

// dropCold marks the choices of one token that are to be skipped, and moves their weight to the others.
func (o *lossy) dropCold(l *graph.Layer, token int, dropped []bool) {
	weights := o.graph.Mix(l)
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
		dropped[rank] = rank != strongest && weight < all*o.DropCold/float64(len(dropped)) && !o.held(l, l.IDs.Int(rank, token))
		if !dropped[rank] {
			kept += weight
		}
	}
	for rank := range dropped {
		if weight := weightAt(weights, rank, token); dropped[rank] {
			*weight = 0
		} else if !o.DropNoRescale && kept > 0 {
			*weight *= float32(all / kept)
		}
	}
}
