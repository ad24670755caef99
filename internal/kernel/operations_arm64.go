package kernel

import (
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
)

const (
	neonBytes = 16
	neonLanes = 16 // of a panel
)

// arm64/attention.asm describes ggml's three arithmetics. With longer SVE vectors it has others, and keeps attention.
func (tokenForm) candidates() (found []Operation) {
	sve := llama.SVEBytes()
	if sve > neonBytes || sve > 0 && !hasI8MM { // every core with both has scoreAsSVE's FMLAL
		return nil
	}
	for _, fuses := range []struct{ totals, sinks bool }{{true, true}, {true, false}, {false, false}} {
		a := floatAttention(fuses.sinks)
		a.mix = mixing(mixFloats, fuses.totals)
		if llama.ComputesInHalves() {
			a.round, a.widen, a.score, a.mix, a.widenSums = packHalves, locateRows, scoring(scoreHalves), mixing(mixHalves, fuses.totals), unpackHalves
		}
		if sve > 0 {
			a.round, a.widen, a.score, a.mix, a.widenSums = packHalves, locateRows, scoring(scoreAsSVE), mixing(mixHalves, fuses.totals), unpackHalves
		}
		found = append(found, a)
	}
	if !llama.ComputesInHalves() {
		a := floatAttention(true)
		a.blend = blendWithFastMath
		found = append(found, a)
	}
	return found
}

// scoring makes a score of a loop that multiplies one query by a multiple of four keys, which widen has readied.
func scoring(score func(out, query, keys *float32, n, cols int)) func(*group, int, int) {
	return func(g *group, n, room int) {
		k := g.node.Src[1]
		for at := 0; at < n; at += strip {
			g.widen(&g.widened[0], k.Row(0, g.kv), int(k.NB[1]), g.positions[at:min(at+strip, n)], g.keyCols, 0)
			for h := range g.heads {
				score(&g.weights[h*room+at], &g.queries[h*g.keyCols], &g.widened[0], strip, g.keyCols)
			}
		}
	}
}

// blendWithFastMath fuses the other product of values' sums, as Clang does with the flags of llama.cpp's build for Windows.
func blendWithFastMath(sums, others []float32, keep, add float32) {
	if len(sums) == 1 { // a total
		blend(sums, others, keep, add)
		return
	}
	blend(others, sums, add, keep) // merge has no more use for others
	copy(sums, others)
}

// The exponential is left to the C library, whose scalar code is about as fast as two lanes of doubles would be.
func floatAttention(fusesSinks bool) *Attention {
	return &Attention{
		name: "neon", round: roundToHalves, widen: widenRows, score: scoring(scoreFloats), mix: mixing(mixFloats, true), lower: lower, blend: blend,
		fromHalf: func(half uint16) float32 { return widenHalf(int(half)) }, fusesSinks: fusesSinks,
	}
}

func (promptForm) candidates() (found []Operation) {
	if llama.SVEBytes() > neonBytes {
		return nil
	}
	for _, fusesSinks := range []bool{true, false} {
		found = append(found, &promptAttention{floatAttention(fusesSinks), neonLanes, multiplyLanes, highestOfLanes, weighLanes})
	}
	return found
}

func (deltaForm) candidates() []Operation       { return nil }
func (convolutionForm) candidates() []Operation { return nil }

// expNumbers are the constants of ggml's vector exponential, and those by which weighLanesWith finds its small results.
type expNumbers struct {
	oddTerms                          [4]float32
	ln2                               [2]float32
	rounder, log2E, term2, term4, one float32
	floor, leastNormal                float32 // a weight is 0 from floor down, and is lifted where n + rounder is under leastNormal
	lift                              uint32
}

var ggmlsExp = expNumbers{
	oddTerms: [4]float32{0x1.ffffecp-1, 0x1.555e66p-3, 0x1.0e4020p-7}, term2: 0x1.fffdb6p-2, term4: 0x1.573e2ep-5,
	ln2: [2]float32{0x1.62e4p-1, 0x1.7f7d1cp-20}, rounder: 0x1.8p23, log2E: 0x1.715476p0, one: 1,
	floor: -128, leastNormal: 0x1.8p23 - 126, lift: 125 << 23,
}

func weighLanes(total, scores, highest, keep *float32) {
	weighLanesWith(total, scores, highest, keep, &ggmlsExp)
}

func widenHalf(half int) float32
func roundToHalves(out []float32, in *float32)
func packHalves(out []float32, in *float32)
func unpackHalves(sums []float32)
func widenRows(out *float32, rows unsafe.Pointer, stride int, positions []int32, cols, padding int)
func locateRows(out *float32, rows unsafe.Pointer, stride int, positions []int32, cols, padding int)
func scoreHalves(out, query, keys *float32, n, cols int)
func scoreAsSVE(out, query, keys *float32, n, cols int)
func scoreFloats(out, query, keys *float32, n, cols int)
func mixHalves(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride int, fusedOne, laterOne float32)
func mixFloats(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride int, fusedOne, laterOne float32)
func lower(scores []float32, bias *float32, scale, highest float32) int
func blend(sums, others []float32, keep, add float32)
func multiplyLanes(sums, keep, panel, factors *float32, n, rows, across, down int)
func highestOfLanes(highest, scores, bias *float32, scale float32)
func weighLanesWith(total, scores, highest, keep *float32, numbers *expNumbers)
