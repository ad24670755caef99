package moe

import (
	"os"
	"slices"
	"strconv"

	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/llama"
)

func knob(name string, v float64) float64 {
	if f, err := strconv.ParseFloat(os.Getenv(name), 64); err == nil {
		return f
	}
	return v
}

var (
	kDepth      = int(knob("K_DEPTH", 2))
	kAhead      = int(knob("K_AHEAD", 2))
	kBatchAhead = int(knob("K_BAHEAD", 32))
	kBar        = knob("K_BAR", 0.5)
)

const maxDepth = 4
const maxRank = 16

type guess struct {
	layer, expert int
	depth, rank   int
	cached        bool
}

type record struct{ right, all float64 }

func (r *record) precision() float64 { return (r.right + 1) / (r.all + 1) }

type lookahead struct {
	replay
	batch   bool
	guesses []guess
	keys    []expertcache.Key
	seen    []bool
	records [2][maxDepth][maxRank]record
	made    []guess
}

func (a *lookahead) free() {
	a.tensors.Free()
	a.data.Free()
}

func (a *lookahead) begin(tokens int) {
	a.batch, a.guesses, a.made = tokens > 1, a.guesses[:0], a.made[:0]
}

func (a *lookahead) record(g guess) *record {
	mode := 0
	if a.batch {
		mode = 1
	}
	return &a.records[mode][g.depth-1][min(g.rank, maxRank-1)]
}

func (a *lookahead) judge(layer int, r *routing) {
	a.made = slices.DeleteFunc(a.made, func(g guess) bool {
		if g.layer == layer && !g.cached {
			rec := a.record(g)
			rec.right, rec.all = rec.right*0.99, rec.all*0.99+1
			if len(r.choices[g.expert]) > 0 {
				rec.right++
			}
		}
		return g.layer <= layer
	})
}

func (s *Seam) expect(now int) {
	a := &s.ahead
	a.keys = a.keys[:0]
	for _, g := range a.guesses {
		if g.layer > now && (g.cached || a.record(g).precision() >= kBar) {
			for _, bank := range s.graph.layers[g.layer].banks {
				a.keys = append(a.keys, s.Cache.Key(bank, g.expert))
			}
		}
	}
	ahead := kAhead
	if a.batch {
		ahead = kBatchAhead
	}
	s.Cache.Expect(a.keys, ahead)
}

func (s *Seam) guess(now int, worker *llama.Worker) {
	a, layers := &s.ahead, s.graph.layers
	a.guesses = a.guesses[:0]
	depths := kDepth
	if a.batch {
		depths = 1
	}
	for depth := 1; depth <= depths && now+depth < len(layers); depth++ {
		target := &layers[now+depth]
		ids := a.run(&s.graph, s.routerOf(&layers[now]), s.routerOf(target), worker)
		if ids == nil {
			continue
		}
		a.seen = slices.Grow(a.seen[:0], target.experts)[:target.experts]
		clear(a.seen)
		for rank := range int(ids.NE[0]) {
			for token := range int(ids.NE[1]) {
				if expert := ids.Int(rank, token); expert >= 0 && expert < target.experts && !a.seen[expert] {
					a.seen[expert] = true
					a.guesses = append(a.guesses, guess{now + depth, expert, depth, rank, s.Cache.Holds(s.Cache.Key(target.banks[0], expert))})
				}
			}
		}
	}
	a.made = append(a.made, a.guesses...)
	s.expect(now)
	s.Cache.Poll()
}
