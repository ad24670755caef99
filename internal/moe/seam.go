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
	meeting compute.Meeting
	halted  bool // the batch has failed, as the leader saw it; every thread must see the same
	product compute.Product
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
	s.meeting.Begin()
	s.percent.Store(0)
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
	s.Router.End(s.Stalled())
	return nil
}

// Visit implements llama.Hook.
func (s *Seam) Visit(ctx *llama.Context, node *llama.Tensor, fresh bool) {
	s.graph.Visit(ctx, node, fresh)
}

// Compute implements llama.Hook. It computes the whole run that begins with that job.
func (s *Seam) Compute(index, thread, threads int) {
	turn, leads := s.meeting.Enter()
	for j := &s.graph.Jobs[index]; j != nil; turn++ {
		if leads {
			s.lead(j, turn, s.threads[thread], threads)
		} else {
			s.meeting.Wait(turn, compute.FirstWeights(j, thread, threads))
		}
		if s.batch.Context.KeepApart(thread); s.halted {
			j = nil
		} else {
			s.work(j, thread, threads)
			j = j.Next
		}
		leads = s.meeting.Arrive(threads)
	}
	s.meeting.Leave(turn, leads)
}

// lead is what one thread does before any computes the job.
func (s *Seam) lead(j *graph.Job, turn uint32, space *kernel.Workspace, threads int) {
	s.graph.Link()
	// A job that gave up may have left anything where the next expects indices.
	s.halted = s.batch.Err() != nil || !s.prepare(j, space, threads)
	s.meeting.Go(turn)
	index, _ := j.Node.Job()
	s.percent.Store(int32(100 * index / len(s.graph.Jobs)))
	s.config.Cache.Poll()
}

func (s *Seam) prepare(j *graph.Job, space *kernel.Workspace, threads int) (ok bool) {
	space.GGML.RunCopy(j.Prelude...)
	if j.Opens {
		s.config.BetweenLayers()
		if err := s.Open(j.Layer); err != nil {
			s.Fail(err)
			return false
		}
		if s.config.Lookahead {
			s.PlanGuesses(j.Layer, threads)
		}
	}
	if j.Multiplies() {
		s.product.Prepare(j, s.Routing(), threads)
	}
	return true
}

func (s *Seam) work(j *graph.Job, thread, threads int) {
	own := s.threads[thread]
	if j.Opens {
		s.Guess(own)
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
}
