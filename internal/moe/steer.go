package moe

import (
	"math"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
)

// steering is the state of cache-aware routing.
type steering struct {
	ranges map[int]*runningMean // of max(z) - min(z), by a layer's first bank
	scores []float64
}

type runningMean struct{ sum, n float64 }

// steer computes the node that sorts a layer's experts by score, and then
// moves the cache-aware choice to the front, in the router's own order.
func (s *Seam) steer(j *job, worker *llama.Worker) {
	worker.RunCopy(&j.original)
	l, scores := &s.graph.layers[j.layer], j.node.Src[0]
	if !s.generating {
		return
	}
	order := unsafe.Slice((*int32)(j.node.Data), l.experts)
	z, logarithm := s.steering.scores[:0], isProbability(scores)
	low, high := math.Inf(1), math.Inf(-1)
	for _, score := range unsafe.Slice((*float32)(scores.Data), l.experts) {
		value := float64(score)
		if logarithm { // the logits, less a constant
			value = math.Log(max(value, 0))
		}
		if z = append(z, value); !math.IsInf(value, -1) { // as the experts of the groups not chosen are
			low, high = min(low, value), max(high, value)
		}
	}
	s.steering.scores = z
	mean := s.steering.ranges[l.banks[0]]
	if mean == nil {
		mean = &runningMean{}
		s.steering.ranges[l.banks[0]] = mean
	}
	mean.sum, mean.n = mean.sum+high-low, mean.n+1

	used := int(l.ids.NE[0])
	for rank, expert := range order {
		if rank < min(2, used-1) || s.held(l, int(expert)) {
			z[expert] += s.Lossy.CacheAware * mean.sum / mean.n
		}
	}
	// Each expert in turn displaces the weakest of those chosen, if it is stronger.
	for next := used; next < len(order); next++ {
		weakest := 0
		for rank := range used {
			if z[order[rank]] <= z[order[weakest]] {
				weakest = rank
			}
		}
		if expert := order[next]; z[expert] > z[order[weakest]] {
			order[next] = order[weakest]
			copy(order[weakest:used], order[weakest+1:used])
			order[used-1] = expert
		}
	}
}

// isProbability reports whether scores are a softmax's output, at most masked by group.
func isProbability(scores *llama.Tensor) bool {
	for scores.Op == llama.OpReshape || scores.Op == llama.OpSetRows || scores.Op == llama.OpGetRows {
		scores = scores.Src[0]
	}
	return scores.Op == llama.OpSoftMax
}
