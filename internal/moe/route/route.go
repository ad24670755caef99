// Package route turns a layer's expert ids into demands on the cache, guesses
// those of the next layers, and applies the lossy options.
package route

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
)

// A Router routes the layers of one context. One thread uses it at a time: the
// decoding thread between batches, and within a job its leader. Only Guess is for all.
type Router struct {
	graph *graph.Graph
	cache *expertcache.Cache

	routing Routing // every compute thread reads it once Open has returned
	ahead   lookahead
	lossy   lossy

	notes  []base.Route
	noting bool
}

// New returns a router, which must be closed.
func New(g *graph.Graph, cache *expertcache.Cache, options base.Lossy) *Router {
	return &Router{
		graph: g, cache: cache, ahead: lookahead{graph: g, cache: cache, tuner: tuner{depth: 1}},
		lossy: lossy{Lossy: options, graph: g, ranges: map[int]runningMean{}},
	}
}

// Simulate gives the lossy options the cache that they go by, and closes the one before.
func (r *Router) Simulate(simulation *expertcache.Simulation) {
	if r.lossy.simulation != nil {
		r.lossy.simulation.Close()
	}
	r.lossy.simulation = simulation
}

// Close frees the router's memory.
func (r *Router) Close() {
	r.ahead.free()
	r.Simulate(nil)
}

// CheckLossy returns an error if a lossy option can do nothing in the graph that ran last.
func (r *Router) CheckLossy() error { return r.lossy.check() }

// Begin and End go around a batch. stalled is the time spent waiting for the disk so far.
func (r *Router) Begin(tokens int, generating bool, stalled time.Duration) {
	r.cache.Advance(tokens)
	if r.lossy.generating = generating; r.lossy.simulation != nil {
		r.lossy.simulation.Advance(tokens)
	}
	r.ahead.begin(tokens, stalled)
}

// End learns from a batch that did not fail.
func (r *Router) End(stalled time.Duration) { r.ahead.end(stalled) }

// Routing returns the choices of the layer that was opened last.
func (r *Router) Routing() *Routing { return &r.routing }

// Open reads a layer's expert ids and asks the cache for every slice that the layer will use.
func (r *Router) Open(layer int) error {
	l, routing := &r.graph.Layers[layer], &r.routing
	used := int(l.IDs.NE[0])
	routing.reset(l.Experts, used)
	for token := range int(l.IDs.NE[1]) {
		for rank := range used {
			if expert := l.IDs.Int(rank, token); expert < 0 || expert >= l.Experts {
				return fmt.Errorf("the model routed a token to expert %d of %d: its file is damaged", expert, l.Experts)
			} else if r.noting {
				r.note(l, token, rank)
			}
		}
		if r.lossy.DropCold > 0 && (r.lossy.generating || r.lossy.DropInPrefill) {
			r.lossy.dropCold(l, token, routing.dropped)
		}
		for rank, dropped := range routing.dropped {
			routing.add(l.IDs.Int(rank, token), Choice{int32(token), int32(rank)}, dropped)
			if r.noting {
				r.notes[len(r.notes)-used+rank].Dropped = dropped
			}
		}
	}
	demands := routing.demand(l, r.cache)
	if r.cache.Want(demands); r.lossy.simulation != nil {
		r.lossy.simulation.Use(demands)
	}
	r.ahead.judge(layer, routing)
	r.ahead.expect(layer)
	return nil
}

// PlanGuesses sets out the guessing that follows a layer's Open, for that many threads.
func (r *Router) PlanGuesses(layer, threads int) { r.ahead.plan(layer, threads) }

// Guess has the experts that later layers will probably use read early. Every thread calls it at once.
func (r *Router) Guess(space *kernel.Workspace) { r.ahead.guess(&r.lossy, space) }

// Sort computes the node that sorts a layer's experts by score, and steers it.
func (r *Router) Sort(j *graph.Job, worker *llama.Worker) { r.lossy.sortAndSteer(j, worker) }

// Notes returns the choices made since it was last called, and goes on noting them if keep is set.
// Each has its layer's first bank for a Layer, and a Position that counts from the batch's last token.
func (r *Router) Notes(keep bool) (notes []base.Route) {
	notes, r.notes, r.noting = r.notes, nil, keep
	return notes
}

func (r *Router) note(l *graph.Layer, token, rank int) {
	note := base.Route{Layer: l.Banks[0], Position: token + 1 - int(l.IDs.NE[1]), Rank: rank, Expert: l.IDs.Int(rank, token), Weight: float32(math.NaN())}
	note.Residency = r.cache.Residency(r.cache.Key(l.Banks[0], note.Expert))
	if weights := r.graph.Mix(l); weights != nil {
		note.Weight = *weightAt(weights, rank, token)
	}
	r.notes = append(r.notes, note)
}

// A Routing is the running layer's choice of experts, sorted by expert.
type Routing struct {
	Experts []int      // that some token chose, in order of first choice
	Choices [][]Choice // by expert
	Most    int        // choices of any one expert
	Skipped []Choice   // by a lossy option

	dropped []bool // of one token, by rank
	demands []expertcache.Demand
}

// A Choice is one token's Rank-th expert.
type Choice struct{ Token, Rank int32 }

func (r *Routing) reset(experts, used int) {
	for _, expert := range r.Experts {
		r.Choices[expert] = r.Choices[expert][:0]
	}
	if len(r.Choices) < experts {
		r.Choices = slices.Grow(r.Choices, experts)[:experts]
	}
	r.Experts, r.demands, r.Skipped, r.Most = r.Experts[:0], r.demands[:0], r.Skipped[:0], 0
	r.dropped = slices.Grow(r.dropped[:0], used)[:used]
	clear(r.dropped)
}

func (r *Routing) add(expert int, c Choice, dropped bool) {
	if dropped {
		r.Skipped = append(r.Skipped, c)
		return
	}
	if len(r.Choices[expert]) == 0 {
		r.Experts = append(r.Experts, expert)
	}
	r.Choices[expert] = append(r.Choices[expert], c)
	r.Most = max(r.Most, len(r.Choices[expert]))
}

// demand lists every slice that a layer will use, in that order.
func (r *Routing) demand(l *graph.Layer, cache *expertcache.Cache) []expertcache.Demand {
	for _, expert := range r.Experts {
		weight := 0.0
		for _, c := range r.Choices[expert] {
			weight += expertcache.Weight(int(l.IDs.NE[1]) - 1 - int(c.Token))
		}
		r.demands = append(r.demands, expertcache.Demand{Key: cache.Key(l.Banks[0], expert), Weight: weight})
	}
	for _, bank := range l.Banks[1:] {
		for i, expert := range r.Experts {
			r.demands = append(r.demands, expertcache.Demand{Key: cache.Key(bank, expert), Weight: r.demands[i].Weight})
		}
	}
	return r.demands
}
