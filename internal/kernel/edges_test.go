package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
)

// guard moves the node and its sources to where a step past the end of any of them faults.
func (p *nodeTrial) guard(t *testing.T) {
	for i := range p.node {
		if tensor := &p.node[i]; tensor.Data != nil {
			moved := guarded[byte](t, int(tensor.Bytes()), 0)
			copy(moved, elements[byte](tensor))
			tensor.Data = unsafe.Pointer(&moved[0])
		}
	}
}

// spoilHidden puts NaN in the keys and values that no token sees, as a context's unused cells may hold anything.
func spoilHidden(p *nodeTrial) {
	const notANumber = 0x7e00
	mask, positions := elements[uint16](&p.node[4]), int(p.node[4].NE[0])
	for position := range positions {
		seen := false
		for at := position; at < len(mask); at += positions {
			seen = seen || mask[at] != masked
		}
		for _, rows := range []*llama.Tensor{&p.node[2], &p.node[3]} {
			for head := 0; !seen && head < int(rows.NE[2]); head++ {
				*(*uint16)(rows.Row(position, head)) = notANumber
			}
		}
	}
}

// The loops take heads and positions in pairs, so each of these ends on an odd one, or at the edge of a span.
func TestATokensAttentionHasGGMLsBitsAtItsEdges(t *testing.T) {
	r, w := rand.New(rand.NewPCG(3, 3)), newWorkspace(t)
	for _, cols := range [][2]int{{64, 64}, {128, 128}, {576, 512}} {
		if testing.Short() && cols[0] != 64 {
			break
		}
		a := chosenAttention(t, cols[0], cols[1])
		for _, s := range []attentionShape{
			{tokens: 1, positions: 1, heads: 1, kvHeads: 1, threads: 2},
			{tokens: 3, positions: strip + 1, heads: 6, kvHeads: 2, threads: 4},
			{tokens: 1, positions: span - 1, heads: mostHeads - 1, kvHeads: 1, threads: 1},
			{tokens: 1, positions: span + 1, heads: mostHeads + 1, kvHeads: 1, threads: 1, sinks: true},
			{tokens: 1, positions: splitFrom + 1, heads: 7, kvHeads: 1, threads: 3, sinks: true},
		} {
			for _, holes := range []bool{false, true} {
				s.keyCols, s.valueCols = cols[0], cols[1]
				p := newAttentionProblem(r, s)
				if !holes {
					clear(elements[uint16](&p.node[4]))
				}
				spoilHidden(p)
				p.guard(t)
				if keys, values := &p.node[2], &p.node[3]; s.valueCols < s.keyCols { // in latent attention, values are a view of the keys
					values.Data, values.NB = keys.Data, keys.NB
				}
				if want := p.byGGML(w); !slices.EqualFunc(p.by(a, w), want, sameBits) {
					t.Errorf("%+v, holes: %v", s, holes)
				}
				p.close()
			}
		}
	}
}

// A block is full only if there are two for each thread, and here each of its queries is another token.
func TestAPromptsAttentionHasGGMLsBitsAcrossScansOfTheMask(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for an emulator")
	}
	r, w, a := rand.New(rand.NewPCG(3, 3)), newWorkspace(t), chosen(t, promptForm{64, 64})
	s := attentionShape{tokens: 2*blockQueries + 1, positions: (scannedTiles + 3) * tilePositions, heads: 1, kvHeads: 1, keyCols: 64, valueCols: 64, threads: 1}
	for _, window := range []int{100, s.positions} {
		p := newAttentionProblem(r, s)
		makeCausal(p, window)
		p.guard(t)
		if want := p.byGGML(w); !slices.EqualFunc(p.by(a, w), want, sameBits) {
			t.Errorf("a window of %d", window)
		}
		p.close()
	}
}

func TestTheDeltaNetHasGGMLsBitsAtItsEdges(t *testing.T) {
	r, w := rand.New(rand.NewPCG(3, 3)), newWorkspace(t)
	for _, cols := range []int{64, 192} {
		d := chosen(t, deltaForm{cols})
		for _, threads := range []int{1, 4, 7} {
			p := newDeltaProblem(r, cols, 1, 4, 2, threads)
			// llama.cpp's values are a view with gaps between its tokens.
			p.node[0].NE[0], p.node[0].NB[1] = int64(3*cols), int64(4*3*cols)
			p.node[3].NE[1], p.node[6].NE[2] = 3, 3
			p.floats(r, 4, -0.3, 0.1, 1, 3, 2)
			p.floats(r, 5, 0.5, 0.2, 1, 3, 2)
			p.guard(t)
			if want := p.byGGML(w); !slices.EqualFunc(p.by(d, w), want, sameBits) {
				t.Errorf("heads of %d on %d threads", cols, threads)
			}
			p.close()
		}
	}
}
