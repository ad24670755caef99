package graph

import (
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// mixAtOnce takes a shortcut if sum is the last of the nodes that mix a layer's experts: a product with their weights,
// a view of each expert's part, and an addition for each but the first.
func (g *Graph) mixAtOnce(ctx *llama.Context, sum *llama.Tensor) {
	weighted := sum.Src[1].Base()
	used := int(weighted.NE[1])
	first := len(g.nodes) - 2*used
	if weighted.Op != llama.OpMul || used < 2 || first < 0 || g.nodes[first] != weighted {
		return
	}
	parts, sums := g.nodes[first+1:][:used], g.nodes[first+used:] // the last part stands in for the sum of none
	for rank, part := range parts {
		if part.Op != llama.OpView || part.Base() != weighted || part.ViewOffs != int64(rank)*weighted.NB[1] ||
			part.NE != [4]int64{weighted.NE[0], weighted.NE[2], 1, 1} || part.NB[1] != weighted.NB[2] {
			return
		}
	}
	for rank, soFar := 1, parts[0]; rank < used; rank, soFar = rank+1, sums[rank] {
		if add := sums[rank]; add.Op != llama.OpAdd || add.Src[0] != soFar || add.Src[1] != parts[rank] || add.ViewSrc != nil {
			return
		}
	}
	experts, weights := weighted.Src[0], weighted.Src[1]
	mix := kernel.ForMix(sum, experts, weights)
	if mix == nil || overlap(sum, experts) {
		return
	}
	job := len(g.Jobs)
	g.takeOver(ctx, Job{Node: sum, Operation: mix})
	j, skipped := &g.Jobs[job], g.nodes[first:len(g.nodes)-1]
	s := g.takeShortcut(job, skipped)
	s.node = j.Original // without the shortcut, the sum is ggml's
	g.hide(s, skipped...)
	j.Prelude = g.takePrelude(first)
	s.skipped = append(s.skipped, j.Prelude...)
	if overlap(sum, weights) { // ggml thinks them spent by then
		weights = copyOf(weights)
		j.Prelude = append(j.Prelude, weights)
	}
	j.Original.Src[0], j.Original.Src[1] = experts, weights
}

// copyOf returns a node that copies a layer's weights of experts to memory of its own.
func copyOf(weights *llama.Tensor) *llama.Tensor {
	memory := make([]float32, weights.Rows())
	node := llama.Matrix(llama.F32, unsafe.Pointer(&memory[0]), 1, int(weights.NE[1]), 4)
	node.Op, node.Src[0], node.NE, node.NB[3] = llama.OpContiguous, weights, weights.NE, int64(4*len(memory))
	return &node
}
