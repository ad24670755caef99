package moe

import (
	"slices"
	"time"

	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// lookahead guesses the next layers' experts, so that they are read while this layer computes.
type lookahead struct {
	replay
	tuner

	guesses []guess // for layers still to come, nearest layer and best rank first
	made    []guess // likewise, with those since replaced, until their layer shows who was right
	keys    []expertcache.Key
	seen    []bool
}

type guess struct {
	layer, expert int
	depth, rank   int // how many layers early it was made, and its place in the router's order
	cached        bool
}

func (a *lookahead) begin(tokens int, stalled time.Duration) {
	a.guesses, a.made = a.guesses[:0], a.made[:0]
	a.tuner.begin(tokens, stalled)
}

// judge scores the guesses for a layer whose routing is now known. Those that
// were cached say nothing of what a read is worth.
func (a *lookahead) judge(layer int, r *routing) {
	a.made = slices.DeleteFunc(a.made, func(g guess) bool {
		if g.layer == layer && !g.cached {
			a.score(g.depth, g.rank, len(r.choices[g.expert]) > 0)
		}
		return g.layer <= layer
	})
}

// guess runs the routers after layer now on that layer's input.
func (s *Seam) guess(now int, worker *llama.Worker) {
	a, layers := &s.ahead, s.graph.layers
	a.guesses = a.guesses[:0]
	for depth := 1; depth <= a.reach() && now+depth < len(layers); depth++ {
		target := &layers[now+depth]
		ids := a.run(&s.graph, s.routerOf(&layers[now]), s.routerOf(target), worker)
		if ids == nil {
			continue
		}
		if target.steered && s.generating {
			s.steer(target, rankingOf(target, ids.Base()))
		}
		a.seen = slices.Grow(a.seen[:0], target.experts)[:target.experts]
		clear(a.seen)
		for rank := range int(ids.NE[0]) {
			for token := range int(ids.NE[1]) {
				if expert := ids.Int(rank, token); expert >= 0 && expert < target.experts && !a.seen[expert] {
					a.seen[expert] = true
					a.guesses = append(a.guesses, guess{now + depth, expert, depth, rank, s.Cache.Residency(s.Cache.Key(target.banks[0], expert)) == expertcache.Held})
				}
			}
		}
	}
	a.made = append(a.made, a.guesses...)
	s.expect(now)
	s.Cache.Poll()
}

// expect gives the cache the guesses beyond layer now that are worth acting on.
func (s *Seam) expect(now int) {
	a := &s.ahead
	a.keys = a.keys[:0]
	for _, g := range a.guesses {
		if g.layer > now && (g.cached || a.worthReading(g.depth, g.rank)) {
			for _, bank := range s.graph.layers[g.layer].banks {
				a.keys = append(a.keys, s.Cache.Key(bank, g.expert))
			}
		}
	}
	s.Cache.Expect(a.keys, a.window())
}
