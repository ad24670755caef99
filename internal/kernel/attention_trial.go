package kernel

import (
	"math"
	"math/rand/v2"

	"github.com/bigmoe/bigmoe/internal/llama"
)

// Attention has a trial for each pair of widths, for a few tokens and for a prompt.
type (
	tokenForm  struct{ keyCols, valueCols int }
	promptForm tokenForm
)

func (f tokenForm) trial(r *rand.Rand, i int) *nodeTrial {
	return f.problem(r, i, []attentionShape{
		{tokens: tiledTokens - 1, positions: 24, heads: 7, kvHeads: 1, threads: 1, sinks: true},
		{tokens: 1, positions: splitFrom - 1, heads: 2, kvHeads: 1, threads: 2},
		{tokens: 1, positions: splitFrom, heads: 2, kvHeads: 1, threads: 2, sinks: true},
		{tokens: 1, positions: splitFrom, heads: 64, kvHeads: 1, threads: 2, endsHigh: true},
	})
}

func (f promptForm) trial(r *rand.Rand, i int) *nodeTrial {
	return tokenForm(f).problem(r, i, []attentionShape{
		{tokens: tiledTokens, positions: 3 * tilePositions, heads: 1, kvHeads: 1, threads: 1},
		{tokens: tiledTokens + 1, positions: tilePositions, heads: 4, kvHeads: 2, threads: 2, sinks: true},
	})
}

func (f tokenForm) problem(r *rand.Rand, i int, shapes []attentionShape) *nodeTrial {
	if i == len(shapes) {
		return nil
	}
	shapes[i].keyCols, shapes[i].valueCols = f.keyCols, f.valueCols
	return newAttentionProblem(r, shapes[i])
}

type attentionShape struct {
	tokens, positions, heads, kvHeads, keyCols, valueCols, threads int
	sinks                                                          bool
	endsHigh                                                       bool // so that most heads scale their first part as they merge, which alone shows how totals are rounded
}

func newAttentionProblem(r *rand.Rand, s attentionShape) *nodeTrial {
	p := newNodeTrial(s.threads)
	p.tensor(0, llama.F32, s.valueCols, s.heads, s.tokens).SetAttentionScale(float32(1.2 / math.Sqrt(float64(s.keyCols))))
	randomInput(r, elements[float32](swapped(p.tensor(1, llama.F32, s.keyCols, s.heads, s.tokens), 1, 2)))
	for i, cols := range []int{s.keyCols, s.valueCols} {
		randomHalves(r, elements[uint16](swapped(p.tensor(2+i, llama.F16, cols, s.kvHeads, s.positions), 1, 2)))
	}
	mask := elements[uint16](p.tensor(4, llama.F16, s.positions, s.tokens, 1))
	randomHalves(r, mask)
	for i := range mask {
		mask[i] = []uint16{0, 0, masked, mask[i]}[r.IntN(4)]
	}
	if s.endsHigh {
		mask[len(mask)-1] = 0x4400 // 4
	}
	if s.sinks {
		p.floats(r, 5, 3, 0.6, s.heads, 1, 1) // near the highest score, so that neither drowns the other's rounding
	}
	return p
}
