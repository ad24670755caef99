package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// attentions holds a func() *Attention for each pair of widths of keys and values.
var attentions sync.Map

// ForAttention returns a kernel that has ggml's bits for a FLASH_ATTN_EXT node, or nil where ggml should keep it.
func ForAttention(node *llama.Tensor) *Attention {
	if !attends(node) {
		return nil
	}
	keyCols, valueCols := int(node.Src[1].NE[0]), int(node.Src[2].NE[0])
	chosen, _ := attentions.LoadOrStore([2]int{keyCols, valueCols}, sync.OnceValue(func() *Attention {
		return chooseAttention(keyCols, valueCols, attentionCandidates())
	}))
	return chosen.(func() *Attention)()
}

// attentionTrials stand on both sides of the boundaries between ggml's algorithms.
var attentionTrials = []attentionShape{
	{tokens: tiledTokens - 1, positions: 24, heads: 6, kvHeads: 1, threads: 1, sinks: true},
	{tokens: 1, positions: splitFrom - 1, heads: 2, kvHeads: 1, threads: 2},
	{tokens: 1, positions: splitFrom, heads: 2, kvHeads: 1, threads: 2, sinks: true},
	{tokens: 1, positions: splitFrom, heads: 64, kvHeads: 1, threads: 2},
}

func chooseAttention(keyCols, valueCols int, candidates []*Attention) *Attention {
	w, random := NewWorkspace(), rand.New(rand.NewPCG(1, 1))
	defer w.Close()
	for i := 0; i < len(attentionTrials) && len(candidates) > 0; i++ {
		shape := attentionTrials[i]
		shape.keyCols, shape.valueCols = keyCols, valueCols
		p := newAttentionProblem(random, shape)
		want := p.byGGML(w)
		candidates = slices.DeleteFunc(candidates, func(a *Attention) bool { return !slices.EqualFunc(p.by(a, w), want, sameBits) })
		p.close()
	}
	if len(candidates) == 0 {
		return nil
	}
	return candidates[0]
}

type attentionShape struct {
	tokens, positions, heads, kvHeads, keyCols, valueCols, threads int
	sinks                                                          bool
}

// An attentionProblem is a node with random inputs, laid out as llama.cpp lays them out.
type attentionProblem struct {
	threads int
	node    []llama.Tensor // and then its sources
	out     []float32
	memory  [7]offheap.Buffer
}

func newAttentionProblem(r *rand.Rand, s attentionShape) *attentionProblem {
	p := &attentionProblem{threads: s.threads}
	p.node = offheap.Slice[llama.Tensor](&p.memory[0], 6)
	// A tensor's third dimension counts heads, and lies inside its second.
	tensor := func(i int, t llama.Type, cols, rows, heads int) unsafe.Pointer {
		width := t.RowBytes(cols)
		p.node[i] = llama.Matrix(t, p.memory[i+1].Reserve(width*heads*rows), cols, rows, width*heads)
		p.node[i].NE[2], p.node[i].NB[2] = int64(heads), int64(width)
		if i > 0 {
			p.node[0].Src[i-1] = &p.node[i]
		}
		return p.node[i].Data
	}
	p.out = unsafe.Slice((*float32)(tensor(0, llama.F32, s.valueCols, s.heads*s.tokens, 1)), s.valueCols*s.heads*s.tokens)
	out := &p.node[0]
	out.NE[1], out.NE[2], out.NB[2] = int64(s.heads), int64(s.tokens), int64(4*s.valueCols*s.heads)
	out.SetAttentionScale(float32(1.2 / math.Sqrt(float64(s.keyCols))))

	randomInput(r, unsafe.Slice((*float32)(tensor(1, llama.F32, s.keyCols, s.tokens, s.heads)), s.keyCols*s.tokens*s.heads))
	for i, cols := range []int{s.keyCols, s.valueCols} {
		randomHalves(r, unsafe.Slice((*uint16)(tensor(2+i, llama.F16, cols, s.positions, s.kvHeads)), cols*s.positions*s.kvHeads))
	}
	mask := unsafe.Slice((*uint16)(tensor(4, llama.F16, s.positions, s.tokens, 1)), s.positions*s.tokens)
	randomHalves(r, mask)
	for i := range mask {
		mask[i] = []uint16{0, 0, masked, mask[i]}[r.IntN(4)]
	}
	if s.sinks {
		sinks := unsafe.Slice((*float32)(tensor(5, llama.F32, s.heads, 1, 1)), s.heads)
		for i := range sinks {
			sinks[i] = 2 + 2*r.Float32() // near the highest score, so that neither drowns the other's rounding
		}
	}
	return p
}

func (p *attentionProblem) close() {
	for i := range p.memory {
		p.memory[i].Free()
	}
}

func (p *attentionProblem) byGGML(w *Workspace) []float32 {
	w.GGML.RunOn(p.threads, p.node[:1])
	return slices.Clone(p.out)
}

// by computes the threads' shares in turn.
func (p *attentionProblem) by(a *Attention, w *Workspace) []float32 {
	clear(p.out)
	for thread := range p.threads {
		a.Attend(w, &p.node[0], thread, p.threads, func() {})
	}
	return p.out
}
