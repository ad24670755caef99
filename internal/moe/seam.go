// Package moe is the seam between llama.cpp and the expert cache. It takes
// over the graph nodes that use weights on disk, and those that our kernels do
// faster, and computes them on ggml's own threads with ggml's bits.
package moe

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/flash"
	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/offheap"
)

// Config says where a model's weights are.
type Config struct {
	Weights []*llama.Tensor
	Banks   map[*llama.Tensor]int // each streamed tensor's bank in Cache
	Tables  map[*llama.Tensor]Extent
	Cache   *expertcache.Cache

	Threads   int
	Lookahead bool
	Kernels   bool // ours, where they have ggml's bits

	Lossy      Lossy
	Simulation *expertcache.Simulation // decides what is cached, for lossy options
	// BetweenLayers is called on a compute thread while no slice is in use.
	BetweenLayers func()
}

// Extent locates a tensor on disk.
type Extent struct {
	File   *flash.File
	Offset int64
}

// Seam is the llama.Hook of one context.
type Seam struct {
	Config
	isWeight map[*llama.Tensor]bool
	spaces   []*kernel.Workspace // one for each thread
	rows     []offheap.Buffer    // likewise
	ctx      *llama.Context

	graph   graph
	product product
	routing routing
	ahead   lookahead

	generating bool // the batch is a generated token
	steering   steering
	routes     []Route
	noting     bool

	stalled   atomic.Int64 // nanoseconds, summed over threads
	usualWait atomic.Int64 // nanoseconds
	percent   atomic.Int32 // of the running batch's jobs
	err       atomic.Pointer[error]
}

// graph is what Visit has learnt of the graph that llama.cpp is running.
type graph struct {
	nodes  []*llama.Tensor
	jobs   []job
	layers []layer
	input  *llama.Tensor // of the last product, unless overwritten since
	err    error
}

// A job is a node that the seam computes.
type job struct {
	node      *llama.Tensor
	original  llama.Tensor // as it was before it was taken over
	role      Role
	sorts     bool              // it is the router's sort, for cache-aware routing
	attention *kernel.Attention // for a node of attention
	layer     int               // in graph.layers, for experts
	sameInput bool              // as the product before it
}

// A layer is the products that share one routing.
type layer struct {
	ids      *llama.Tensor
	banks    []int
	experts  int
	firstJob int
	position int // of the first product in graph.nodes
	router   *router

	steered       bool
	weights       *llama.Tensor
	weightsSought bool
}

// New returns a seam, which must be closed after its context.
func New(config Config) *Seam {
	s := &Seam{Config: config, isWeight: setOf(config.Weights), rows: make([]offheap.Buffer, config.Threads)}
	s.ahead.depth, s.steering.ranges = 1, map[int]runningMean{}
	for range config.Threads {
		s.spaces = append(s.spaces, kernel.NewWorkspace())
	}
	return s
}

// Close frees the seam's scratch memory.
func (s *Seam) Close() {
	for i := range s.spaces {
		s.spaces[i].Close()
		s.rows[i].Free()
	}
	s.product.inputs.Free()
	s.ahead.free()
}

// Stalled returns how long the average compute thread has waited for the disk.
func (s *Seam) Stalled() time.Duration {
	return time.Duration(s.stalled.Load() / int64(s.Threads))
}

// Progress returns how much of the running batch is done, from 0 to 1. Any goroutine may call it.
func (s *Seam) Progress() float64 { return float64(s.percent.Load()) / 100 }

// Begin is called before each batch.
func (s *Seam) Begin(ctx *llama.Context, tokens int, generating bool) {
	s.ctx, s.generating = ctx, generating
	s.err.Store(nil)
	s.percent.Store(0)
	s.Cache.Advance(tokens)
	if s.Simulation != nil {
		s.Simulation.Advance(tokens)
	}
	s.ahead.begin(tokens, s.Stalled())
}

// Fail stops the running batch. Any goroutine may call it between Begin and End.
func (s *Seam) Fail(err error) {
	s.ctx.Abort(true) // first, so that no node runs on the output of one that gave up
	s.err.CompareAndSwap(nil, &err)
}

func (s *Seam) failed() bool { return s.err.Load() != nil }

// End returns why the batch failed, if it did. llama.cpp may not have noticed.
func (s *Seam) End() error {
	if s.graph.err != nil {
		s.Fail(s.graph.err)
	}
	if err := s.err.Load(); err != nil {
		s.Cache.Abandon()
		return *err
	}
	s.ahead.end(s.Stalled())
	return nil
}

// Visit implements llama.Hook.
func (s *Seam) Visit(ctx *llama.Context, node *llama.Tensor, fresh bool) {
	g := &s.graph
	if fresh {
		*g = graph{nodes: g.nodes[:0], jobs: g.jobs[:0], layers: g.layers[:0]}
	}
	if !node.Computed() || node.Bytes() == 0 {
		return
	}
	g.nodes = append(g.nodes, node)
	if g.input != nil && node.ViewSrc == g.input.Base() {
		g.input = nil
	}
	role, err := s.roleOf(node)
	if g.err == nil {
		g.err = err
	}
	if g.err != nil {
		node.Skip() // nothing may compute on memory that holds no weights
		return
	}
	if s.Kernels {
		if attention := kernel.ForAttention(node); attention != nil {
			g.takeOver(ctx, job{node: node, attention: attention})
			return
		}
	}
	if role == Dense && !s.accelerates(node) {
		return
	}
	j := job{node: node, role: role}
	if role != Table {
		j.sameInput, g.input = g.input == node.Src[1], node.Src[1]
	}
	if role == Experts {
		j.layer = g.addToLayer(node, s.Banks[node.Src[0]])
	}
	g.takeOver(ctx, j)
	if role == Experts && s.Lossy.CacheAware > 0 {
		l := &g.layers[j.layer]
		if sort := l.ids.Base(); sort.Op == llama.OpArgsort && sort.NE[0] == int64(l.experts) && sort.Src[0].Type == llama.F32 {
			l.steered = true
			g.takeOver(ctx, job{node: sort, sorts: true, layer: j.layer})
		}
	}
}

func (g *graph) takeOver(ctx *llama.Context, j job) {
	j.original = *j.node
	ctx.TakeOver(j.node, len(g.jobs))
	g.jobs = append(g.jobs, j)
}

// roleOf returns Experts or Table for a node that uses such a weight as the survey saw it used.
func (s *Seam) roleOf(node *llama.Tensor) (Role, error) {
	role := Dense
	for i, source := range node.Src {
		if source == nil {
			continue
		}
		if _, isBank := s.Banks[source.Base()]; isBank {
			role = Experts
		} else if _, isTable := s.Tables[source.Base()]; isTable {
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

// accelerates reports whether node is a plain product with dense weights that one of our kernels serves.
func (s *Seam) accelerates(node *llama.Tensor) bool {
	return s.Kernels && isDenseProduct(node, s.isWeight) && kernel.ForDense(node.Src[0].Type, int(node.Src[1].NE[1])) != nil
}

func isDenseProduct(node *llama.Tensor, isWeight map[*llama.Tensor]bool) bool {
	if node.Op != llama.OpMulMat || node.HasHint() {
		return false
	}
	w, x := node.Src[0], node.Src[1]
	return isWeight[w] && w.NE[2]*w.NE[3] == 1 && x.Type == llama.F32 && x.NB[0] == 4 && x.NE[2]*x.NE[3] == 1
}

func (g *graph) addToLayer(node *llama.Tensor, bank int) int {
	n := len(g.layers)
	if n == 0 || g.layers[n-1].ids != node.Src[2] || slices.Contains(g.layers[n-1].banks, bank) {
		g.layers = append(g.layers, layer{ids: node.Src[2], experts: int(node.Src[0].NE[2]), firstJob: len(g.jobs), position: len(g.nodes) - 1})
		n++
	}
	g.layers[n-1].banks = append(g.layers[n-1].banks, bank)
	return n - 1
}

// Compute implements llama.Hook.
func (s *Seam) Compute(index, thread, threads int) {
	switch j := &s.graph.jobs[index]; {
	case j.role == Table:
		s.gatherRows(j.node, thread, threads)
	case j.attention != nil:
		j.attention.Attend(s.spaces[thread], &j.original, thread, threads, s.Cache.Poll)
	case !j.sorts:
		s.multiply(index, thread, threads)
	case thread == 0:
		s.sortAndSteer(j, s.spaces[thread].GGML)
	}
}
