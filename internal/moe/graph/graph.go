// Package graph reads llama.cpp's graphs: which weights are experts, which nodes
// to take over, and how each layer's router works.
package graph

import (
	"fmt"
	"slices"

	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/flash"
)

// Weights says where a model's weights are. Nothing changes it once it is made.
type Weights struct {
	All    []*llama.Tensor
	Banks  map[*llama.Tensor]int // each streamed tensor's bank in the cache
	Tables map[*llama.Tensor]Extent
}

// Extent locates a tensor on disk.
type Extent struct {
	File   *flash.File
	Offset int64
}

// A Graph is what Visit has learnt of the graph that llama.cpp is running.
//
// The decoding thread writes its fields in Visit, before any node is computed, and the first job's leader in Link.
// Every compute thread may then read them.
type Graph struct {
	Weights
	Jobs   []Job
	Layers []Layer
	Err    error // why the graph cannot run

	isWeight        map[*llama.Tensor]bool
	kernels, steers bool
	nodes           []*llama.Tensor
	linked          int // of nodes
	holes           map[*llama.Tensor]hole
	input           *llama.Tensor // of the last product, unless overwritten since
}

// A Job is a node that was taken over.
type Job struct {
	Node      *llama.Tensor
	Original  llama.Tensor // as it was before
	Role      Role
	Sorts     bool             // it is the router's sort, for cache-aware routing
	Operation kernel.Operation // for a node that is no product
	Prelude   []*llama.Tensor  // nodes that one thread must run first
	Chain     *Chain           // if it also does the work of the layer's earlier products
	Next      *Job             // in its run
	Layer     int              // in Layers, for experts and their sort
	Opens     bool             // it is the layer's first product
	SameInput bool             // as the product before it
}

// Multiplies reports whether the job is a product with weights.
func (j *Job) Multiplies() bool { return j.Role != Table && j.Operation == nil && !j.Sorts }

// A Layer is the products that share one routing.
type Layer struct {
	IDs      *llama.Tensor
	Banks    []int
	Experts  int
	Steered  bool
	position int // in nodes, of the first product that runs
	chained  bool

	// These are found when first needed, by the one thread that routes.
	router    *router
	mix       *llama.Tensor
	mixSought bool
}

// New returns an empty graph. With kernels it also takes over what ours do faster, and with steers the routers' sorts.
func New(weights Weights, kernels, steers bool) *Graph {
	return &Graph{Weights: weights, isWeight: setOf(weights.All), kernels: kernels, steers: steers, holes: map[*llama.Tensor]hole{}}
}

// Visit takes the node over if it is ours to compute.
func (g *Graph) Visit(ctx *llama.Context, node *llama.Tensor, fresh bool) {
	if fresh {
		g.nodes, g.Jobs, g.Layers, g.input, g.Err = g.nodes[:0], g.Jobs[:0], g.Layers[:0], nil, nil
		g.linked = 0
		clear(g.holes)
	}
	if !node.Computed() || node.Bytes() == 0 {
		return
	}
	g.nodes = append(g.nodes, node)
	if g.input != nil && node.ViewSrc == g.input.Base() {
		g.input = nil
	}
	role, err := g.roleOf(node)
	if g.Err == nil {
		g.Err = err
	}
	if g.Err != nil {
		node.Skip() // nothing may compute on memory that holds no weights
		return
	}
	if g.kernels {
		g.undoShortcuts(node)
		switch node.Op {
		case llama.OpCopy:
			g.keepStateInPlace(node)
		case llama.OpAdd:
			g.mixAtOnce(ctx, node)
		}
		if operation := kernel.ForNode(node); operation != nil {
			g.takeOver(ctx, Job{Node: node, Operation: operation, Prelude: g.takePrelude(len(g.nodes) - 1)})
			return
		}
	}
	if role == Dense && !g.accelerates(node) {
		return
	}
	j := Job{Node: node, Role: role}
	if g.kernels {
		j.Prelude = g.takePrelude(len(g.nodes) - 1)
	}
	if role != Table {
		j.SameInput, g.input = g.input == node.Src[1], node.Src[1]
	}
	if role == Experts {
		j.Layer, j.Opens = g.addToLayer(node, g.Banks[node.Src[0]])
	}
	g.takeOver(ctx, j)
	if role == Experts && g.kernels {
		g.chainExperts()
	}
	if role == Experts && g.steers {
		l := &g.Layers[j.Layer]
		if sort := l.IDs.Base(); sort.Op == llama.OpArgsort && sort.NE[0] == int64(l.Experts) && sort.Src[0].Type == llama.F32 {
			l.Steered = true
			g.takeOver(ctx, Job{Node: sort, Sorts: true, Layer: j.Layer})
		}
	}
}

func (g *Graph) takeOver(ctx *llama.Context, j Job) {
	j.Original = *j.Node
	ctx.TakeOver(j.Node, len(g.Jobs))
	g.Jobs = append(g.Jobs, j)
}

// roleOf returns Experts or Table for a node that uses such a weight as the survey saw it used.
func (g *Graph) roleOf(node *llama.Tensor) (Role, error) {
	role := Dense
	for i, source := range node.Src {
		if source == nil {
			continue
		}
		if g.isBank(source.Base()) {
			role = Experts
		} else if _, isTable := g.Tables[source.Base()]; isTable {
			role = Table
		} else {
			continue
		}
		if roleIn(node, i) != role {
			return Dense, fmt.Errorf("%s is on disk, and this batch needs all of it for %v: run with --no-stream", source.Base().Name(), node.Op)
		}
	}
	return role, nil
}

func (g *Graph) isBank(t *llama.Tensor) bool {
	_, found := g.Banks[t]
	return found
}

// accelerates reports whether node is a plain product with dense weights that one of our kernels serves.
func (g *Graph) accelerates(node *llama.Tensor) bool {
	return g.kernels && isDenseProduct(node, g.isWeight) && kernel.ForDense(node.Src[0], node.Src[1]) != nil
}

func isDenseProduct(node *llama.Tensor, isWeight map[*llama.Tensor]bool) bool {
	if node.Op != llama.OpMulMat || !node.IsPlainProduct() {
		return false
	}
	w, x := node.Src[0], node.Src[1]
	return isWeight[w] && w.NE[2]*w.NE[3] == 1 && x.Type == llama.F32 && x.NB[0] == 4 && x.NE[2]*x.NE[3] == 1
}

func (g *Graph) addToLayer(node *llama.Tensor, bank int) (layer int, opens bool) {
	n := len(g.Layers)
	if n == 0 || g.Layers[n-1].IDs != node.Src[2] || slices.Contains(g.Layers[n-1].Banks, bank) {
		g.Layers = append(g.Layers, Layer{IDs: node.Src[2], Experts: int(node.Src[0].NE[2]), position: len(g.nodes) - 1})
		n++
	}
	g.Layers[n-1].Banks = append(g.Layers[n-1].Banks, bank)
	return n - 1, len(g.Layers[n-1].Banks) == 1
}
