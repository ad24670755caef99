package kernel

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheDeltaNetHasGGMLsBits(t *testing.T) {
	w, r := NewWorkspace(), rand.New(rand.NewPCG(2, 2))
	defer w.Close()
	for _, cols := range []int{64, 128, 256} {
		d := chosen(t, deltaForm{cols}).(*DeltaNet)
		for range 8 {
			keyHeads, tokens := 1+r.IntN(3), 1+r.IntN(2)*r.IntN(40)
			heads := keyHeads * (1 + r.IntN(2))
			p := newDeltaProblem(r, cols, keyHeads, heads, tokens, 1+r.IntN(7))
			want, outputs := p.byGGML(w), cols*heads*tokens
			if !slices.EqualFunc(p.by(d, w), want, sameBits) {
				t.Errorf("%d heads of %d, %d tokens", heads, cols, tokens)
			}
			if got := slices.Concat(p.by(d.InPlace(), w)[:outputs], elements[float32](&p.node[6])); !slices.EqualFunc(got, want, sameBits) {
				t.Errorf("in place: %d heads of %d, %d tokens", heads, cols, tokens)
			}
			p.close()
		}
	}
}

// A context begins with no state, and a head that forgets quickly takes its own through the denormals.
func TestTheDeltaNetHasGGMLsBitsAtExtremes(t *testing.T) {
	const values, decays, rates, state = 3, 4, 5, 6
	w, d := newWorkspace(t), chosen(t, deltaForm{64})
	for name, factors := range map[string]map[int]float32{
		"no state":             {state: 0},
		"denormals":            {state: 1e-40, values: 1e-38},
		"a state that fades":   {decays: 100, rates: 0},
		"decays that are zero": {decays: 1000},
		"overflow":             {values: 1e38},
	} {
		p := newDeltaProblem(rand.New(rand.NewPCG(2, 2)), 64, 1, 3, 6, 2)
		for source, factor := range factors {
			for all, i := elements[float32](&p.node[source]), 0; i < len(all); i++ {
				all[i] *= factor
			}
		}
		if want := p.byGGML(w); !slices.EqualFunc(p.by(d, w), want, sameBits) {
			t.Error(name)
		}
		p.close()
	}
}

func TestADeltaNetThatRoundsOtherwiseStepsAside(t *testing.T) {
	right := chosen(t, deltaForm{128}).(*DeltaNet)
	wrong := *right
	wrong.decay = func(out, key, state *float32, n, cols int, factor float32) {
		right.decay(out, key, state, n, cols, factor*3)
		right.decay(out, key, state, n, cols, 1.0/3)
	}
	if prove(deltaForm{128}, []Operation{&wrong, right}) != right {
		t.Error("it passed the trial")
	}
}

func TestTheConvolutionHasGGMLsBits(t *testing.T) {
	w, r := NewWorkspace(), rand.New(rand.NewPCG(2, 2))
	defer w.Close()
	c := chosen(t, convolutionForm{})
	for range 12 {
		p := newConvolutionProblem(r, channelBlock*(1+r.IntN(5)), 1+r.IntN(70), 1+r.IntN(7))
		if want := p.byGGML(w); !isConvolution(&p.node[0]) || !slices.EqualFunc(p.by(c, w), want, sameBits) {
			t.Errorf("%v", p.node[0].NE)
		}
		p.close()
	}
	passed := 0
	for _, candidate := range (convolutionForm{}).candidates() {
		if prove(convolutionForm{}, []Operation{candidate}) != nil {
			passed++
		}
	}
	if passed != 1 {
		t.Errorf("%d ways to round passed the trial", passed)
	}
}

func TestJoiningAndPackingPassTheirTrials(t *testing.T) {
	for _, f := range []form{joinForm{}, packForm{}} {
		p := f.trial(rand.New(rand.NewPCG(1, 1)), 0)
		if ForNode(&p.node[0]) != f.(Operation) {
			t.Errorf("%T does not serve", f)
		}
		p.close()
	}
}

// BenchmarkRecurrentLayer has the shapes of Qwen3.6-35B-A3B.
func BenchmarkRecurrentLayer(b *testing.B) {
	for _, tokens := range []int{1, 512} {
		b.Run(fmt.Sprintf("delta/tokens=%d", tokens), func(b *testing.B) {
			chosen(b, deltaForm{128})
			benchmarkOperation(b, max(1, 30/tokens), func(r *rand.Rand, threads int) *nodeTrial { return newDeltaProblem(r, 128, 16, 32, tokens, threads) })
		})
		b.Run(fmt.Sprintf("convolution/tokens=%d", tokens), func(b *testing.B) {
			chosen(b, convolutionForm{})
			benchmarkOperation(b, max(1, 30/tokens), func(r *rand.Rand, threads int) *nodeTrial { return newConvolutionProblem(r, 8192, tokens, threads) })
		})
	}
}
