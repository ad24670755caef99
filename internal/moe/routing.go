package moe

import (
	"fmt"
	"slices"

	"github.com/bigmoe/bigmoe/internal/expertcache"
)

// routing is the running layer's choice of experts, sorted by expert.
type routing struct {
	experts []int      // that some token chose, in order of first choice
	choices [][]choice // by expert
	most    int        // choices of any one expert
	demands []expertcache.Demand
}

// A choice is one token's rank-th expert.
type choice struct{ token, rank int32 }

// route reads a layer's expert ids and asks the cache for every slice that the layer will use.
func (s *Seam) route(l *layer) error {
	r := &s.routing
	for _, expert := range r.experts {
		r.choices[expert] = r.choices[expert][:0]
	}
	r.experts, r.demands, r.most = r.experts[:0], r.demands[:0], 0
	if len(r.choices) < l.experts {
		r.choices = slices.Grow(r.choices, l.experts)[:l.experts]
	}
	used, tokens := int(l.ids.NE[0]), int(l.ids.NE[1])
	for token := range tokens {
		for rank := range used {
			expert := l.ids.Int(rank, token)
			if expert < 0 || expert >= l.experts {
				return fmt.Errorf("the model routed a token to expert %d of %d: its file is damaged", expert, l.experts)
			}
			if len(r.choices[expert]) == 0 {
				r.experts = append(r.experts, expert)
			}
			r.choices[expert] = append(r.choices[expert], choice{int32(token), int32(rank)})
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
	return nil
}
