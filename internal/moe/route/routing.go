package route

import (
	"slices"

	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
)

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
