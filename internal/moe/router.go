package moe

import (
	"slices"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/offheap"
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
}

// routerOf traces a layer's router when it is first needed.
func (s *Seam) routerOf(l *layer) *router {
	if l.router != nil {
		return l.router
	}
	r := &router{}
	l.router = r
	product := s.findProduct(l.ids)
	if product == nil {
		return r
	}
	for t := product.Src[1]; t != nil; t = s.onlyInput(t) {
		r.inputs, r.intact = append(r.inputs, t), append(r.intact, s.graph.intact(t, l.position))
	}
	if !s.collect(r, l.ids, 0) {
		r.nodes = nil
	}
	return r
}

// original returns a node as llama.cpp built it.
func (g *graph) original(node *llama.Tensor) *llama.Tensor {
	if job, ours := node.Job(); ours {
		return &g.jobs[job].original
	}
	return node
}

// findProduct returns the product with a weight that is nearest above ids.
func (s *Seam) findProduct(ids *llama.Tensor) *llama.Tensor {
	queue := []*llama.Tensor{ids}
	for i := 0; i < len(queue) && i < llama.MaxWorkerNodes; i++ {
		t := queue[i]
		if s.graph.original(t).Op == llama.OpMulMat && s.isWeight[t.Src[0].Base()] {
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
func (s *Seam) onlyInput(t *llama.Tensor) *llama.Tensor {
	switch t.Op {
	case llama.OpNorm, llama.OpRMSNorm, llama.OpScale, llama.OpReshape:
		return t.Src[0]
	case llama.OpMul, llama.OpAdd:
		if s.isWeight[t.Src[1].Base()] {
			return t.Src[0]
		}
	}
	return nil
}

// intact reports whether no node up to position reuses t's memory.
func (g *graph) intact(t *llama.Tensor, position int) bool {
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
func (s *Seam) collect(r *router, t *llama.Tensor, depth int) bool {
	if t == nil || t == r.inputs[len(r.inputs)-1] || slices.Contains(r.nodes, t) {
		return true
	}
	if s.isWeight[t.Base()] {
		_, isBank := s.Banks[t.Base()]
		_, isTable := s.Tables[t.Base()]
		return !isBank && !isTable
	}
	if t.Op == llama.OpNone || depth+len(r.nodes) >= llama.MaxWorkerNodes {
		return false
	}
	for _, source := range t.Src {
		if !s.collect(r, source, depth+1) {
			return false
		}
	}
	r.nodes = append(r.nodes, t)
	return true
}

// replay is scratch memory for running a router.
type replay struct {
	nodes         []*llama.Tensor
	tensors, data offheap.Buffer
}

func (r *replay) free() {
	r.tensors.Free()
	r.data.Free()
}

// run computes target's ids from the input of the running layer, now. It returns
// nil if the two layers have no input in common.
func (r *replay) run(g *graph, now, target *router, worker *llama.Worker) *llama.Tensor {
	level := min(len(now.inputs), len(target.inputs)) - 1
	for level >= 0 && !interchangeable(now, target, level) {
		level--
	}
	if level < 0 || len(target.nodes) == 0 {
		return nil
	}
	nodes, size := r.nodes[:0], 0
	for _, t := range target.nodes {
		if !slices.Contains(target.inputs[level:], t) {
			nodes, size = append(nodes, t), size+offheap.RoundUp(int(t.Bytes()), 64)
		}
	}
	r.nodes = nodes
	copies, data := offheap.Slice[llama.Tensor](&r.tensors, len(nodes)), r.data.Reserve(size)
	for i, t := range nodes {
		c := &copies[i]
		*c = *g.original(t)
		for k, source := range c.Src {
			if source == target.inputs[level] {
				c.Src[k] = now.inputs[level]
			} else if at := slices.Index(nodes[:i], source); at >= 0 {
				c.Src[k] = &copies[at]
			}
		}
		switch base := slices.Index(nodes[:i], t.ViewSrc); {
		case t.ViewSrc == nil:
			c.Data, data = data, unsafe.Add(data, offheap.RoundUp(t.Bytes(), 64))
		case t.Op == llama.OpReshape:
			c.ViewSrc, c.Data = c.Src[0].Base(), c.Src[0].Data
		case base >= 0:
			c.ViewSrc, c.Data = &copies[base], unsafe.Add(copies[base].Data, t.ViewOffs)
		default: // it might write to memory of the real graph
			return nil
		}
	}
	worker.Run(copies)
	return &copies[len(copies)-1]
}

// interchangeable reports whether both routers do the same to their inputs from level on.
func interchangeable(now, target *router, level int) bool {
	a, b := now.inputs[level], target.inputs[level]
	return now.intact[level] && a.Type == b.Type && a.NE == b.NE && a.NB == b.NB &&
		slices.EqualFunc(now.inputs[:level], target.inputs[:level], func(a, b *llama.Tensor) bool { return a.Op == b.Op })
}
