package kernel

import (
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// ggml's sums of floats have as many lanes as its variant's vectors, so these need no more of AVX-512 than that does.
func wideFloats() bool { return avx2.present && cpu.X86.HasAVX512DQ }

func (tokenForm) candidates() (found []Operation) {
	exps := []func([]float32, *uint64){nil}
	if runtime.GOOS == "linux" { // glibc and musl state the error of their expf; no trial could bound another's
		exps = slices.Insert(exps, 0, nearestExp)
	}
	for _, exp := range exps {
		// Recent GCC, Clang, and GCC 11, which builds upstream's archives for Linux.
		for _, fuses := range []struct{ totals, sinks bool }{{true, false}, {true, true}, {false, false}} {
			a := Attention{round: roundToHalves, fromHalf: fromHalf, lower: lower, nearestExp: exp, blend: blend, fusesSinks: fuses.sinks}
			if wideFloats() {
				wide := a
				wide.name, wide.widen, wide.score, wide.narrowHead = "avx512", widenAVX512, scoring(scoreAVX512), 128
				wide.mix, wide.mixTwo = mixing(mixAVX512, fuses.totals), mixingTwo(mixTwoAVX512, fuses.totals)
				found = append(found, &wide)
			}
			if avx2.present {
				a.name, a.widen, a.score, a.narrowHead = "avx2", widenAVX2, scoring(scoreAVX2), 64
				a.mix, a.mixTwo = mixing(mixAVX2, fuses.totals), mixingTwo(mixTwoAVX2, fuses.totals)
				found = append(found, &a)
			}
		}
	}
	return found
}

// scoring makes a score of a loop that takes the keys where they lie. It rounds the heads and the positions up to even numbers.
func scoring(score func(out, queries *float32, keys unsafe.Pointer, stride int, positions []int32, heads, room, cols int)) func(*group, int, int) {
	return func(g *group, n, room int) {
		k := g.node.Src[1]
		score(&g.weights[0], &g.queries[0], k.Row(0, g.kv), int(k.NB[1]), g.positions[:n], g.heads, room, g.keyCols)
	}
}

func mixingTwo(
	mix func(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride int, fusedOne, laterOne float32, room int), fused bool,
) func(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride, room int) {
	fusedOne, laterOne := ones(fused)
	return func(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride, room int) {
		mix(sums, total, values, weights, cols, ahead, stride, fusedOne, laterOne, room)
	}
}

func (f promptForm) candidates() (found []Operation) {
	for _, o := range tokenForm(f).candidates() {
		if a := o.(*Attention); a.nearestExp != nil { // it has no use for that
			continue
		} else if a.name == "avx512" {
			found = append(found, &promptAttention{a, 48, multiplyLanesAVX512, highestAVX512, weighAVX512})
		} else {
			found = append(found, &promptAttention{a, 24, multiplyLanesAVX2, highestAVX2, weighAVX2})
		}
	}
	return found
}

func (deltaForm) candidates() (found []Operation) {
	if wideFloats() {
		found = append(found, &DeltaNet{name: "avx512", decay: decayAVX512, update: updateAVX512})
	}
	if avx2.present {
		found = append(found, &DeltaNet{name: "avx2", decay: decayAVX2, update: updateAVX2})
	}
	return found
}

func (convolutionForm) candidates() []Operation {
	if !avx2.present {
		return nil
	}
	return []Operation{&convolution{"avx2", convolveFused}, &convolution{"avx2", convolveRounded}}
}

func roundToHalves(out []float32, in *float32)
func lower(scores []float32, bias *float32, scale, highest float32) int
func nearestExp(x []float32, unsure *uint64)
func fromHalf(half uint16) float32
func blend(sums, others []float32, keep, add float32)
func widenAVX512(out *float32, rows unsafe.Pointer, stride int, positions []int32, cols, padding int)
func widenAVX2(out *float32, rows unsafe.Pointer, stride int, positions []int32, cols, padding int)
func scoreAVX512(out, queries *float32, keys unsafe.Pointer, stride int, positions []int32, heads, room, cols int)
func scoreAVX2(out, queries *float32, keys unsafe.Pointer, stride int, positions []int32, heads, room, cols int)
func mixAVX512(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride int, fusedOne, laterOne float32)
func mixAVX2(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride int, fusedOne, laterOne float32)
func mixTwoAVX512(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride int, fusedOne, laterOne float32, room int)
func mixTwoAVX2(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride int, fusedOne, laterOne float32, room int)
func multiplyLanesAVX512(sums, keep, panel, factors *float32, n, rows, across, down int)
func multiplyLanesAVX2(sums, keep, panel, factors *float32, n, rows, across, down int)
func highestAVX512(highest, scores, bias *float32, scale float32)
func highestAVX2(highest, scores, bias *float32, scale float32)
func weighAVX512(total, scores, highest, keep *float32)
func weighAVX2(total, scores, highest, keep *float32)
func decayAVX512(out, query, state *float32, n, cols int, factor float32)
func decayAVX2(out, query, state *float32, n, cols int, factor float32)
func updateAVX512(out, query, state *float32, n, cols int, key *float32)
func updateAVX2(out, query, state *float32, n, cols int, key *float32)
func convolveFused(out, rows *float32, stride int, weights *float32)
func convolveRounded(out, rows *float32, stride int, weights *float32)
