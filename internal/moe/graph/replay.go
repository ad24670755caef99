package graph

import (
	"slices"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// A Replay is scratch memory for running a router. One thread uses it at a time.
type Replay struct {
	nodes         []*llama.Tensor
	tensors, data offheap.Buffer
}

// Free returns the memory to the OS.
func (r *Replay) Free() {
	r.tensors.Free()
	r.data.Free()
}

// Trace must come before replays of two layers, which may then run at once. It reports whether they may take part of a batch.
func (g *Graph) Trace(running, later *Layer) (divisible bool) {
	g.routerOf(running)
	return g.routerOf(later).divisible
}

// Run computes a later layer's ids for some tokens, from the input of the running one. It returns
// nil if the two layers have no input in common.
func (r *Replay) Run(g *Graph, running, later *Layer, from, to int, space *kernel.Workspace) *llama.Tensor {
	now, target := running.router, later.router
	level := min(len(now.inputs), len(target.inputs)) - 1
	for level >= 0 && !interchangeable(now, target, level) {
		level--
	}
	if level < 0 || len(target.nodes) == 0 {
		return nil
	}
	nodes := r.nodes[:0]
	for _, t := range target.nodes {
		if !slices.Contains(target.inputs[level:], t) {
			nodes = append(nodes, t)
		}
	}
	r.nodes = nodes
	all := offheap.Slice[llama.Tensor](&r.tensors, 1+len(nodes))
	input, copies, size := &all[0], all[1:], 0
	*input = *now.inputs[level]
	for i, t := range nodes {
		copies[i] = *g.original(t)
	}
	if to-from < int(later.IDs.NE[1]) {
		input.Data = unsafe.Add(input.Data, int64(from)*input.NB[outermost(input)])
		for i := range all {
			shorten(&all[i], to-from)
		}
	}
	for i := range copies {
		size += offheap.RoundUp(int(copies[i].Bytes()), 64)
	}
	data := r.data.Reserve(size)
	for i, t := range nodes {
		c := &copies[i]
		c.Resume()
		for k, source := range c.Src {
			if source == target.inputs[level] {
				c.Src[k] = input
			} else if at := slices.Index(nodes[:i], source); at >= 0 {
				c.Src[k] = &copies[at]
			}
		}
		switch base := slices.Index(nodes[:i], t.ViewSrc); {
		case t.ViewSrc == nil:
			c.Data, data = data, unsafe.Add(data, offheap.RoundUp(c.Bytes(), 64))
		case t.Op == llama.OpReshape:
			c.ViewSrc, c.Data = c.Src[0].Base(), c.Src[0].Data
		case base >= 0:
			c.ViewSrc, c.Data = &copies[base], unsafe.Add(copies[base].Data, t.ViewOffs)
		default: // it might write to memory of the real graph
			return nil
		}
	}
	done := 0
	for i := range copies {
		if c := &copies[i]; g.accelerates(c) {
			space.GGML.Run(copies[done:i])
			space.Product(c)
			done = i + 1
		}
	}
	space.GGML.Run(copies[done:])
	return &copies[len(copies)-1]
}

// shorten leaves a tensor only so many of its tokens.
func shorten(t *llama.Tensor, tokens int) {
	axis := outermost(t)
	t.NE[axis] = int64(tokens)
	for outer := axis + 1; outer < len(t.NB); outer++ {
		t.NB[outer] = t.NB[axis] * t.NE[axis]
	}
}

// interchangeable reports whether both routers do the same to their inputs from level on.
func interchangeable(now, target *router, level int) bool {
	a, b := now.inputs[level], target.inputs[level]
	return now.intact[level] && a.Type == b.Type && a.NE == b.NE && a.NB == b.NB &&
		slices.EqualFunc(now.inputs[:level], target.inputs[:level], func(a, b *llama.Tensor) bool { return a.Op == b.Op })
}
