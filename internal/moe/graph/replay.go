package graph

import (
	"slices"
	"unsafe"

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

// Run computes a later layer's ids from the input of the running one. It returns
// nil if the two layers have no input in common.
func (r *Replay) Run(g *Graph, running, later *Layer, worker *llama.Worker) *llama.Tensor {
	now, target := g.routerOf(running), g.routerOf(later)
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
