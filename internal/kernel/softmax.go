package kernel

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// A softmax is each head's weighted sum of values over some positions, not yet divided by the total of the weights.
type softmax struct {
	sums           []float32
	highest, total [mostHeads]float32
}

var minusInfinity = float32(math.Inf(-1))

func (g *group) clear(s *softmax) {
	clear(s.sums)
	for h := range g.heads {
		s.highest[h], s.total[h] = minusInfinity, 0
	}
}

func (g *group) sumsOf(s *softmax, head int) []float32 {
	return s.sums[head*g.valueCols:][:g.valueCols]
}

// cover sets s from a range of positions.
func (g *group) cover(s *softmax, from, to int) {
	g.clear(s)
	mask, n := unsafe.Slice((*uint16)(g.node.Src[3].Row(g.token, 0)), to), 0
	for position := from; position < to; position++ {
		if bias := mask[position]; bias != masked {
			g.positions[n], g.bias[n] = int32(position), 0
			if bias != 0 {
				g.bias[n] = g.fromHalf(bias)
			}
			n++
		}
		if n == span || n > 0 && position == to-1 {
			g.add(s, n)
			n = 0
		}
	}
	for h := 0; g.widenSums != nil && h < g.heads; h++ {
		g.widenSums(g.sumsOf(s, h))
	}
	if sinks := g.node.Src[4]; sinks != nil && from == 0 {
		g.sink(s, unsafe.Slice((*float32)(sinks.Data), g.first+g.heads)[g.first:])
	}
}

// add takes the first n of g.positions into s.
func (g *group) add(s *softmax, n int) {
	k, v, room := g.node.Src[1], g.node.Src[2], offheap.RoundUp(n, strip)
	for i := range strip { // so that the next span's rows, which most likely follow, are prefetched
		g.positions[n+i] = g.positions[n-1] + 1 + int32(i)
	}
	keys, keyStride, values, valueStride := k.Row(0, g.kv), int(k.NB[1]), v.Row(0, g.kv), int(v.NB[1])
	g.score(g, n, room)
	g.weigh(s, n, room)
	for at := 0; at < n; at += strip {
		some := g.positions[at:min(at+strip, n)]
		g.widen(&g.widened[0], values, valueStride, some, g.valueCols, 0)
		// Mixing is slow and reads no memory, so four turns each fetch half of the next span's keys or values.
		nextKeys, nextValues := uintptr(keys)+uintptr(int(some[0]+span)*keyStride), uintptr(values)+uintptr(int(some[0]+span)*valueStride)
		ahead := [4]uintptr{nextKeys, nextValues, nextKeys + uintptr(g.keyCols), nextValues + uintptr(g.valueCols)}
		strides := [2]int{keyStride, valueStride}
		for h, turn := 0, uint(0); h < g.heads; turn++ {
			sums, weights := &s.sums[h*g.valueCols], g.weights[h*room+at:][:len(some)]
			if g.valueCols <= g.narrowHead && h+1 < g.heads {
				g.mixTwo(sums, &s.total[h], &g.widened[0], weights, g.valueCols, ahead[turn%4], strides[turn%2], room)
				h += 2
			} else {
				g.mix(sums, &s.total[h], &g.widened[0], weights, g.valueCols, ahead[turn%4], strides[turn%2])
				h++
			}
		}
	}
	g.between()
}

// weigh turns each head's n scores, room apart, into weights for mix.
func (g *group) weigh(s *softmax, n, room int) {
	scale, _ := g.node.AttentionScale()
	rises := g.rises[:0]
	for h := range g.heads {
		highest, scores := s.highest[h], g.weights[h*room:][:n]
		for i := 0; i < n; {
			i += g.lower(scores[i:], &g.bias[i], scale, highest)
			for end := min(n, i+8); i < end; i++ {
				score := float32(scores[i]*scale) + g.bias[i]
				if scores[i] = score - highest; score > highest {
					scores[i], highest, rises = highest-score, score, append(rises, int32(h*room+i))
				}
			}
		}
		s.highest[h] = highest
		clear(g.weights[h*room+n : (h+1)*room])
	}
	g.exp(g.weights[:g.heads*room])
	for _, at := range rises {
		g.weights[at] = -g.weights[at]
	}
}

// exp raises e to each of x as the C library does. One that is right to 0.503 of a last place gives
// the nearest float except close to a tie, so only those few need to go through it.
func (g *group) exp(x []float32) {
	if g.nearestExp == nil {
		g.w.GGML.Exp(x)
		return
	}
	unsure := g.unsure[:(len(x)+63)/64]
	unsure[len(unsure)-1] = 0
	g.nearestExp(x, &unsure[0])
	each := func(do func(n, at int)) (n int) {
		for i, word := range unsure {
			for ; word != 0; word, n = word&(word-1), n+1 {
				do(n, 64*i+bits.TrailingZeros64(word))
			}
		}
		return n
	}
	if n := each(func(n, at int) { g.exponents[n] = x[at] }); n > 0 {
		g.w.GGML.Exp(g.exponents[:n])
		each(func(n, at int) { x[at] = g.exponents[n] })
	}
}

// sink adds to each head a position that has a score and no value.
func (g *group) sink(s *softmax, scores []float32) {
	for h, score := range scores {
		g.weights[h] = min(score-s.highest[h], s.highest[h]-score)
	}
	g.w.GGML.Exp(g.weights[:g.heads])
	for h, score := range scores {
		weight, sums := g.weights[h], g.sumsOf(s, h)
		if score <= s.highest[h] {
			s.total[h] += weight
			continue
		}
		for i := range sums {
			sums[i] *= weight
		}
		s.highest[h] = score
		g.addSink(s.total[h:h+1], weight)
	}
}

// addSink sets a total to total*keep + 1, for a sink that has the highest score.
func (a *Attention) addSink(total []float32, keep float32) {
	if a.fusesSinks {
		a.blend(total, one, keep, 1)
	} else {
		total[0] = float32(total[0]*keep) + 1
	}
}

var one = []float32{1}

// merge adds part to whole, at the scale of the higher of their scores.
func (g *group) merge(whole, part *softmax) {
	for h := range g.heads {
		highest := max(whole.highest[h], part.highest[h])
		g.weights[2*h], g.weights[2*h+1] = whole.highest[h]-highest, part.highest[h]-highest
	}
	g.w.GGML.Exp(g.weights[:2*g.heads])
	for h := range g.heads {
		if keep, add := g.weights[2*h], g.weights[2*h+1]; part.total[h] != 0 {
			g.blend(g.sumsOf(whole, h), g.sumsOf(part, h), keep, add)
			g.blend(whole.total[h:h+1], part.total[h:h+1], keep, add)
			whole.highest[h] = max(whole.highest[h], part.highest[h])
		}
	}
}
