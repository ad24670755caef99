// Package moe is the seam between llama.cpp and the expert cache. graph takes over
// the nodes that use weights on disk, and those that our kernels do faster; route
// asks the cache for a layer's experts; and compute computes the nodes with ggml's bits.
package moe

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/moe/compute"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
	"github.com/bigmoe/bigmoe/internal/moe/route"
)

// Config says where a model's weights are and how to compute with them.
type Config struct {
	Weights graph.Weights
	Cache   *expertcache.Cache

	Threads   int
	Lookahead bool
	Kernels   bool // ours, where they have ggml's bits
	Lossy     base.Lossy
	// BetweenLayers is called on a compute thread while no slice is in use.
	BetweenLayers func()
}

// Seam is the llama.Hook of one context. It only calls its parts in order, and each says which threads may use it.
type Seam struct {
	*route.Router
	config  Config // never changes
	graph   *graph.Graph
	batch   compute.Batch
	start   compute.Start
	product compute.Product
	finish  compute.Finish
	tickets int64               // given to the jobs of earlier batches
	threads []*kernel.Workspace // one for each of ggml's
	team    kernel.Team
	poll    func()
	percent atomic.Int32 // of the running batch's jobs; any goroutine may read it
}

// New returns a seam, which must be closed after its context.
func New(c Config) *Seam {
	s := &Seam{config: c, poll: c.Cache.Poll, graph: graph.New(c.Weights, c.Kernels, c.Lossy.CacheAware > 0)}
	s.Router = route.New(s.graph, c.Cache, c.Lossy)
	s.product.Waiter, s.product.Kernels, s.product.Banks = &compute.Waiter{Cache: c.Cache, Batch: &s.batch}, c.Kernels, c.Weights.Banks
	for range c.Threads {
		s.threads = append(s.threads, kernel.NewWorkspace())
	}
	return s
}

// Close frees the seam's scratch memory.
func (s *Seam) Close() {
	for _, space := range s.threads {
		space.Close()
	}
	s.product.Free()
	s.team.Free()
	s.Router.Close()
}

// Stalled returns how long the average compute thread has waited for the disk.
func (s *Seam) Stalled() time.Duration { return s.product.Stalled() / time.Duration(len(s.threads)) }

// Progress returns how much of the running batch is done, from 0 to 1. Any goroutine may call it.
func (s *Seam) Progress() float64 { return float64(s.percent.Load()) / 100 }

// Begin is called before each batch.
func (s *Seam) Begin(ctx *llama.Context, tokens int, generating bool) {
	s.batch.Begin(ctx)
	s.tickets += int64(len(s.graph.Jobs)) + 1
	s.percent.Store(0)
	s.finish.Begin(llama.OpenMP())
	s.Router.Begin(tokens, generating, s.Stalled())
}

// Fail stops the running batch. Any goroutine may call it between Begin and End.
func (s *Seam) Fail(err error) { s.batch.Fail(err) }

// End returns why the batch failed, if it did. llama.cpp may not have noticed.
func (s *Seam) End() error {
	if err := cmp.Or(s.batch.Err(), s.graph.Err); err != nil {
		s.config.Cache.Abandon()
		return err
	}
	s.finish.End(len(s.threads))
	s.Router.End(s.Stalled())
	return nil
}

// Visit implements llama.Hook.
func (s *Seam) Visit(ctx *llama.Context, node *llama.Tensor, fresh bool) {
	s.graph.Visit(ctx, node, fresh)
}

// Compute implements llama.Hook.
func (s *Seam) Compute(index, thread, threads int) {
	j, own := &s.graph.Jobs[index], s.threads[thread]
	if j.Multiplies() || j.Prelude != nil {
		if ticket := s.tickets + int64(index); s.start.Claim(ticket) {
			s.lead(index, ticket, own, threads)
		} else {
			s.start.Wait(ticket, compute.FirstWeights(j, thread, threads))
		}
	}
	switch {
	case j.Multiplies():
		s.product.Multiply(own, thread)
	case j.Role == graph.Table:
		compute.GatherRows(&s.batch, j.Node, s.graph.Tables[j.Node.Src[0]], own, thread, threads)
	case j.Operation != nil:
		j.Operation.Compute(kernel.Thread{Workspace: own, Index: thread, Count: threads, Team: &s.team, Between: s.poll}, &j.Original)
	case thread == 0:
		s.Sort(j, own.GGML)
	}
	s.finish.Wait(threads)
}

// lead is what the first thread at a job does before it computes.
func (s *Seam) lead(index int, ticket int64, space *kernel.Workspace, threads int) {
	j := &s.graph.Jobs[index]
	space.GGML.RunCopy(j.Prelude...)
	if j.Opens && s.batch.Err() == nil {
		s.config.BetweenLayers()
		if err := s.Open(j.Layer); err != nil {
			s.Fail(err)
		}
	}
	if j.Multiplies() {
		s.product.Prepare(j, s.Routing(), threads)
	}
	s.start.Go(ticket)
	s.percent.Store(int32(100 * index / len(s.graph.Jobs)))
	s.config.Cache.Poll()
	if j.Opens && s.config.Lookahead && s.batch.Err() == nil { // the others are already computing
		s.Guess(j.Layer, space)
	}
}
