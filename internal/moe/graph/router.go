package graph

import (
	"slices"

	"github.com/bigmoe/bigmoe/internal/llama"
)

// A router is the nodes that turn a layer's input into its expert ids. Running
// a copy of them on an earlier layer's input guesses those ids with the model's
// own norm, biases, gating and groups, whatever they are.
type router struct {
	// inputs leads from the router's product back through its norm to the residual stream.
	inputs []*llama.Tensor
	// intact says which inputs still hold their values when the layer's experts start.
	intact []bool
	// nodes computes the ids from the last of inputs, sources first. Empty if ids come from elsewhere.
	nodes []*llama.Tensor
	// divisible says that each of them has its tokens outermost, so that a copy can take just some.
	divisible bool
}

// routerOf traces a layer's router when it is first needed.
func (g *Graph) routerOf(l *Layer) *router {
	if l.router != nil {
		return l.router
	}
	r := &router{}
	l.router = r
	product := g.findProduct(l.IDs)
	if product == nil {
		return r
	}
	for t := product.Src[1]; t != nil; t = g.onlyInput(t) {
		r.inputs, r.intact = append(r.inputs, t), append(r.intact, g.intact(t, l.position))
	}
	if !g.collect(r, l.IDs, 0) {
		r.nodes = nil
	}
	root := r.inputs[len(r.inputs)-1]
	byToken := func(t *llama.Tensor) bool { return t.NE[outermost(t)] == l.IDs.NE[1] }
	ofTokens := func(t *llama.Tensor) bool { return t == root || slices.Contains(r.nodes, t) }
	r.divisible = byToken(root) && !slices.ContainsFunc(r.nodes, func(t *llama.Tensor) bool {
		return !byToken(t) || t.Reorders() || !slices.ContainsFunc(t.Src[:], ofTokens)
	})
	return r
}

// outermost returns a tensor's last dimension that is longer than 1.
func outermost(t *llama.Tensor) (axis int) {
	for axis = 3; axis > 0 && t.NE[axis] == 1; {
		axis--
	}
	return axis
}

// SameRouter reports whether two layers choose from the scores of one router.
func (g *Graph) SameRouter(a, b *Layer) bool {
	product := g.findProduct(a.IDs)
	return product != nil && product == g.findProduct(b.IDs)
}

// original returns a node as llama.cpp built it.
func (g *Graph) original(node *llama.Tensor) *llama.Tensor {
	if job, ours := node.Job(); ours {
		return &g.Jobs[job].Original
	}
	return node
}

// findProduct returns the product with a weight that is nearest above ids.
func (g *Graph) findProduct(ids *llama.Tensor) *llama.Tensor {
	queue := []*llama.Tensor{ids}
	for i := 0; i < len(queue) && i < llama.MaxWorkerNodes; i++ {
		t := queue[i]
		if g.original(t).Op == llama.OpMulMat && g.isWeight[t.Src[0].Base()] {
			return t
		}
		for _, source := range t.Src {
			if source != nil && !slices.Contains(queue, source) {
				queue = append(queue, source)
			}
		}
	}
	return nil
}

// onlyInput returns the activation that t merely normalises or scales, or nil.
func (g *Graph) onlyInput(t *llama.Tensor) *llama.Tensor {
	switch t.Op {
	case llama.OpNorm, llama.OpRMSNorm, llama.OpScale, llama.OpReshape:
		return t.Src[0]
	case llama.OpMul, llama.OpAdd:
		if g.isWeight[t.Src[1].Base()] {
			return t.Src[0]
		}
	}
	return nil
}

// intact reports whether no node up to position reuses t's memory.
func (g *Graph) intact(t *llama.Tensor, position int) bool {
	if t.Base().Op == llama.OpRMSNorm { // ggml fuses it with the product after it, and never stores it
		return false
	}
	for _, node := range slices.Backward(g.nodes[:position+1]) {
		if node == t.Base() {
			return true
		}
		if node.ViewSrc == nil && overlap(node, t) {
			return false
		}
	}
	return false
}

func overlap(a, b *llama.Tensor) bool {
	return uintptr(a.Data) < uintptr(b.Data)+uintptr(b.Bytes()) && uintptr(b.Data) < uintptr(a.Data)+uintptr(a.Bytes())
}

// collect adds t and what it depends on to r.nodes. It fails if that reaches
// anything but the router's input and weights in memory.
func (g *Graph) collect(r *router, t *llama.Tensor, depth int) bool {
	if t == nil || t == r.inputs[len(r.inputs)-1] || slices.Contains(r.nodes, t) {
		return true
	}
	if g.isWeight[t.Base()] {
		_, isTable := g.Tables[t.Base()]
		return !g.isBank(t.Base()) && !isTable
	}
	if t.Op == llama.OpNone || depth+len(r.nodes) >= llama.MaxWorkerNodes {
		return false
	}
	for _, source := range t.Src {
		if !g.collect(r, source, depth+1) {
			return false
		}
	}
	r.nodes = append(r.nodes, t)
	return true
}

// Mix returns the weights that will mix a layer's experts, if they are known before the experts run.
func (g *Graph) Mix(l *Layer) *llama.Tensor {
	if l.mixSought {
		return l.mix
	}
	l.mixSought = true
	for _, node := range g.nodes[l.position:] {
		if w := node.Src[1]; node.Op == llama.OpMul && w.NE == [4]int64{1, l.IDs.NE[0], l.IDs.NE[1], 1} && g.fromRouter(w, l.IDs) {
			if slices.Contains(g.nodes[:l.position], w) {
				l.mix = w
			}
			break
		}
	}
	return l.mix
}

// fromRouter tells a router's scores, picked by ids, from an expert's constant scale, which is picked the same way.
func (g *Graph) fromRouter(t, ids *llama.Tensor) bool {
	for steps := 0; t != nil && steps < 16; t, steps = t.Src[0], steps+1 {
		if t.Op == llama.OpGetRows {
			return t.Src[1] == ids && g.findProduct(t.Src[0]) != nil
		}
	}
	return false
}
