package route

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
)

// lookahead guesses the next layers' experts, so that they are read while this layer computes.
type lookahead struct {
	tuner
	graph *graph.Graph
	cache *expertcache.Cache

	now             int    // the layer whose input is guessed from
	tasks           []task // nearest layer first
	replays         []graph.Replay
	taken, finished atomic.Int32 // of tasks

	guesses []guess // for layers still to come, nearest layer and best rank first
	made    []guess // likewise, with those since replaced, until their layer shows who was right
	keys    []expertcache.Key
	seen    []bool
}

// A task runs a later layer's router on some of the tokens. One thread would take longer over them all than many do over the experts.
type task struct {
	depth, from, to int
	ids             *llama.Tensor // nil if it could not run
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
func (a *lookahead) judge(layer int, r *Routing) {
	a.made = slices.DeleteFunc(a.made, func(g guess) bool {
		if g.layer == layer && !g.cached {
			a.score(g.depth, g.rank, len(r.Choices[g.expert]) > 0)
		}
		return g.layer <= layer
	})
}

func (a *lookahead) free() {
	for i := range a.replays {
		a.replays[i].Free()
	}
}

// plan lists the tasks that run the routers after layer now on that layer's input.
func (a *lookahead) plan(now, threads int) {
	const leastTokens = 16
	layers := a.graph.Layers
	a.now, a.tasks, a.guesses = now, a.tasks[:0], a.guesses[:0]
	for depth := 1; depth <= a.reach() && now+depth < len(layers); depth++ {
		tokens, parts := int(layers[now+depth].IDs.NE[1]), 1
		if a.graph.Trace(&layers[now], &layers[now+depth]) {
			parts = max(1, min(threads, tokens/leastTokens))
		}
		for i := range parts {
			a.tasks = append(a.tasks, task{depth: depth, from: i * tokens / parts, to: (i + 1) * tokens / parts})
		}
	}
	a.replays = append(a.replays, make([]graph.Replay, max(0, len(a.tasks)-len(a.replays)))...)
	a.taken.Store(0)
	a.finished.Store(0)
}

// guess takes tasks while there are any. Whoever finishes the last acts on them all.
func (a *lookahead) guess(options *lossy, space *kernel.Workspace) {
	for int(a.taken.Load()) < len(a.tasks) {
		i := int(a.taken.Add(1)) - 1
		if i >= len(a.tasks) {
			return
		}
		t := &a.tasks[i]
		t.ids = a.replays[i].Run(a.graph, &a.graph.Layers[a.now], &a.graph.Layers[a.now+t.depth], t.from, t.to, space)
		if int(a.finished.Add(1)) < len(a.tasks) {
			continue
		}
		for rest := a.tasks; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].depth == rest[0].depth {
				n++
			}
			a.collect(rest[:n], options)
			rest = rest[n:]
		}
		a.made = append(a.made, a.guesses...)
		a.expect(a.now)
		a.cache.Poll()
	}
}

// collect turns the results of one depth's tasks into guesses.
func (a *lookahead) collect(tasks []task, options *lossy) {
	if tasks[0].ids == nil { // and so are the others
		return
	}
	depth := tasks[0].depth
	target := &a.graph.Layers[a.now+depth]
	if target.Steered && options.generating {
		options.steer(target, rankingOf(target, tasks[0].ids.Base()))
	}
	a.seen = slices.Grow(a.seen[:0], target.Experts)[:target.Experts]
	clear(a.seen)
	for rank := range int(target.IDs.NE[0]) {
		for _, t := range tasks {
			for token := range t.to - t.from {
				if expert := t.ids.Int(rank, token); expert >= 0 && expert < target.Experts && !a.seen[expert] {
					a.seen[expert] = true
					cached := a.cache.Residency(a.cache.Key(target.Banks[0], expert)) == base.Held
					a.guesses = append(a.guesses, guess{a.now + depth, expert, depth, rank, cached})
				}
			}
		}
	}
}

// expect gives the cache the guesses beyond layer now that are worth acting on.
func (a *lookahead) expect(now int) {
	a.keys = a.keys[:0]
	for _, g := range a.guesses {
		if g.layer > now && (g.cached || a.worthReading(g.depth, g.rank)) {
			for _, bank := range a.graph.Layers[g.layer].Banks {
				a.keys = append(a.keys, a.cache.Key(bank, g.expert))
			}
		}
	}
	a.cache.Expect(a.keys, a.window())
}
