package graph

import (
	"slices"

	"github.com/bigmoe/bigmoe/internal/llama"
)

// smallBytes is the most that one thread gets through in about the time that sharing it would cost.
const smallBytes = 96 << 10

// takePrelude skips the small nodes just before a position, and returns them for one thread to run.
// That saves a barrier for each, and their results stay in one core's cache.
func (g *Graph) takePrelude(position int) (prelude []*llama.Tensor) {
	for _, node := range slices.Backward(g.nodes[:position]) {
		if node.OnlyViews() {
			continue
		}
		if !node.Computed() || !g.isSmall(node) || len(prelude) == llama.MaxWorkerNodes-1 { // a mix may add one
			break
		}
		node.Skip()
		prelude = append(prelude, node)
	}
	slices.Reverse(prelude)
	return prelude
}

// isSmall reports whether a node is quick, and has the same bits on any number of threads.
func (g *Graph) isSmall(node *llama.Tensor) bool {
	switch node.Op {
	case llama.OpGetRows:
		return node.Bytes() <= smallBytes
	case llama.OpArgsort:
		return !g.steers && node.Bytes() <= smallBytes/32
	case llama.OpAdd, llama.OpAddID, llama.OpMul, llama.OpDivide, llama.OpScale, llama.OpClamp, llama.OpUnary, llama.OpGLU, llama.OpRope,
		llama.OpNorm, llama.OpRMSNorm, llama.OpL2Norm, llama.OpSumRows, llama.OpSoftMax, llama.OpSetRows, llama.OpCopy, llama.OpContiguous:
		return node.Src[0].Bytes() <= smallBytes
	}
	return false
}
