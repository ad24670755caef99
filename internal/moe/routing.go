package moe

import (
	"fmt"
	"math"
	"slices"

	"github.com/bigmoe/bigmoe/internal/expertcache"
)

// routing is the running layer's choice of experts, sorted by expert.
type routing struct {
	experts []int      // that some token chose, in order of first choice
	choices [][]choice // by expert
	most    int        // choices of any one expert
	skipped []choice   // by a lossy option
	dropped []bool     // of one token, by rank
	demands []expertcache.Demand
}

// A choice is one token's rank-th expert.
type choice struct{ token, rank int32 }

// A Route is one choice of one token, for traces.
type Route struct {
	Bank         int // the layer's first
	Age          int // tokens of the batch after this one
	Rank, Expert int
	Weight       float32 // before any dropping; NaN where the graph does not tell
	Residency    expertcache.Residency
	Dropped      bool
}

// Routes returns the choices made since it was last called, and goes on noting them if keep is set.
func (s *Seam) Routes(keep bool) (routes []Route) {
	routes, s.routes, s.noting = s.routes, nil, keep
	return routes
}

// route reads a layer's expert ids and asks the cache for every slice that the layer will use.
func (s *Seam) route(l *layer) error {
	r, used, tokens := &s.routing, int(l.ids.NE[0]), int(l.ids.NE[1])
	r.reset(l.experts, used)
	for token := range tokens {
		for rank := range used {
			if expert := l.ids.Int(rank, token); expert < 0 || expert >= l.experts {
				return fmt.Errorf("the model routed a token to expert %d of %d: its file is damaged", expert, l.experts)
			} else if s.noting {
				s.note(l, token, rank)
			}
		}
		if s.Lossy.DropCold > 0 && (s.generating || s.Lossy.DropInPrefill) {
			s.dropCold(l, token, r.dropped)
		}
		for rank, dropped := range r.dropped {
			r.add(l.ids.Int(rank, token), choice{int32(token), int32(rank)}, dropped)
			if s.noting {
				s.routes[len(s.routes)-used+rank].Dropped = dropped
			}
		}
	}
	for _, expert := range r.experts {
		weight := 0.0
		for _, c := range r.choices[expert] {
			weight += expertcache.Weight(tokens - 1 - int(c.token))
		}
		r.most = max(r.most, len(r.choices[expert]))
		r.demands = append(r.demands, expertcache.Demand{Key: s.Cache.Key(l.banks[0], expert), Weight: weight})
	}
	for _, bank := range l.banks[1:] {
		for i, expert := range r.experts {
			r.demands = append(r.demands, expertcache.Demand{Key: s.Cache.Key(bank, expert), Weight: r.demands[i].Weight})
		}
	}
	s.Cache.Want(r.demands)
	if s.Simulation != nil {
		s.Simulation.Use(r.demands)
	}
	return nil
}

func (r *routing) reset(experts, used int) {
	for _, expert := range r.experts {
		r.choices[expert] = r.choices[expert][:0]
	}
	if len(r.choices) < experts {
		r.choices = slices.Grow(r.choices, experts)[:experts]
	}
	r.experts, r.demands, r.skipped, r.most = r.experts[:0], r.demands[:0], r.skipped[:0], 0
	r.dropped = slices.Grow(r.dropped[:0], used)[:used]
	clear(r.dropped)
}

func (r *routing) add(expert int, c choice, dropped bool) {
	if dropped {
		r.skipped = append(r.skipped, c)
		return
	}
	if len(r.choices[expert]) == 0 {
		r.experts = append(r.experts, expert)
	}
	r.choices[expert] = append(r.choices[expert], c)
}

func (s *Seam) note(l *layer, token, rank int) {
	route := Route{Bank: l.banks[0], Age: int(l.ids.NE[1]) - 1 - token, Rank: rank, Expert: l.ids.Int(rank, token), Weight: float32(math.NaN())}
	route.Residency = s.Cache.Residency(s.Cache.Key(route.Bank, route.Expert))
	if weights := s.weightsOf(l); weights != nil {
		route.Weight = *weightAt(weights, rank, token)
	}
	s.routes = append(s.routes, route)
}
