package route

import (
	"math"
	"slices"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
)

type runningMean struct{ sum, n float64 }

// A ranking is one token's experts as a router sorted them, best first.
type ranking struct {
	order         []int32
	scores        []float32 // by expert
	probabilities bool
}

func rankingOf(l *graph.Layer, sort *llama.Tensor) ranking {
	return ranking{unsafe.Slice((*int32)(sort.Data), l.Experts), unsafe.Slice((*float32)(sort.Src[0].Data), l.Experts), isProbability(sort.Src[0])}
}

// z returns the selection score at a rank. It is -Inf in the groups that the router did not choose.
func (r ranking) z(rank int) float64 {
	score := float64(r.scores[r.order[rank]])
	if r.probabilities { // the logit, less a constant
		return math.Log(max(score, 0))
	}
	return score
}

// spread returns max(z) - min(z) over the experts that may be chosen.
func (r ranking) spread() float64 {
	last := len(r.order) - 1
	for last > 0 && math.IsInf(r.z(last), -1) {
		last--
	}
	return r.z(0) - r.z(last)
}

// sortAndSteer computes the node that sorts a layer's experts by score.
func (o *lossy) sortAndSteer(j *graph.Job, worker *llama.Worker) {
	worker.RunCopy(&j.Original)
	if !o.generating {
		return
	}
	l := &o.graph.Layers[j.Layer]
	r := rankingOf(l, j.Node)
	mean := o.ranges[l.Banks[0]]
	o.ranges[l.Banks[0]] = runningMean{mean.sum + r.spread(), mean.n + 1}
	o.steer(l, r)
}

// steer moves the cache-aware choice to the front of a ranking, in the router's own order.
// It changes nothing else, so lookahead steers its guesses with it too.
func (o *lossy) steer(l *graph.Layer, r ranking) {
	mean, used := o.ranges[l.Banks[0]], int(l.IDs.NE[0])
	if mean.n == 0 {
		mean = runningMean{r.spread(), 1}
	}
	bonus, chosen := o.CacheAware*mean.sum/mean.n, o.chosen[:0]
	for rank := range used {
		if chosen = append(chosen, r.z(rank)); rank < min(2, used-1) || o.held(l, int(r.order[rank])) {
			chosen[rank] += bonus
		}
	}
	// Each cached expert in turn displaces the weakest of those chosen, until none can.
	for next := used; next < len(r.order); next++ {
		weakest := 0
		for rank := range chosen {
			if chosen[rank] <= chosen[weakest] {
				weakest = rank
			}
		}
		expert, raised := r.order[next], r.z(next)+bonus
		if raised <= chosen[weakest] {
			break
		}
		if o.held(l, int(expert)) {
			r.order[next] = r.order[weakest]
			copy(r.order[weakest:used], r.order[weakest+1:used])
			r.order[used-1], chosen = expert, append(slices.Delete(chosen, weakest, weakest+1), raised)
		}
	}
	o.chosen = chosen
}

// isProbability reports whether scores are a softmax's output, at most masked by group.
func isProbability(scores *llama.Tensor) bool {
	for scores.Op == llama.OpReshape || scores.Op == llama.OpSetRows || scores.Op == llama.OpGetRows {
		scores = scores.Src[0]
	}
	return scores.Op == llama.OpSoftMax
}
