package kernel

import (
	"math/rand/v2"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// mixForm adds up each token's experts, times their weights, in one pass where ggml takes one for each expert.
// Its node has the experts' outputs and the weights for its sources.
type mixForm struct{}

func (mixForm) String() string          { return "" }
func (mixForm) candidates() []Operation { return []Operation{mixForm{}} }

// ForMix returns an operation that computes sum from those sources, or nil.
func ForMix(sum, experts, weights *llama.Tensor) Operation {
	for _, t := range []*llama.Tensor{sum, experts, weights} {
		if t.Type != llama.F32 || t.NB[0] != 4 || t.NE[3] != 1 {
			return nil
		}
	}
	if weights.NE != [4]int64{1, experts.NE[1], experts.NE[2], 1} {
		return nil
	}
	return proven(mixForm{})
}

// Compute implements Operation. The conversions keep the compiler from fusing a product with its addition.
func (mixForm) Compute(t Thread, node *llama.Tensor) {
	experts, used := node.Src[0], int(node.Src[0].NE[1])
	weights := offheap.Slice[float32](&t.In, used)
	width := int(node.NE[0])
	for at, end := t.share(node.Rows() * width); at < end; at += width - at%width { // by elements, as there may be one token
		token, col := at/width, at%width
		for rank := range weights {
			weights[rank] = *(*float32)(node.Src[1].Row(rank, token))
		}
		out := floatsOf(node, token, 0)[col:min(width, col+end-at)]
		pair := func(rank int) (a, b []float32, u, v float32) {
			return floatsOf(experts, rank, token)[col:], floatsOf(experts, rank+1, token)[col:], weights[rank], weights[rank+1]
		}
		a, b, u, v := pair(0)
		startMix(out, a, b, u, v)
		for rank := 2; rank+1 < used; rank += 2 {
			a, b, u, v = pair(rank)
			addToMix(out, a, b, u, v)
		}
		if last := used - 1; last%2 == 0 {
			for i, x := range floatsOf(experts, last, token)[col:][:len(out)] {
				out[i] += float32(x * weights[last])
			}
		}
	}
}

//go:noinline
func startMix(out, a, b []float32, u, v float32) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = float32(a[i]*u) + float32(b[i]*v)
	}
}

//go:noinline
func addToMix(out, a, b []float32, u, v float32) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = out[i] + float32(a[i]*u) + float32(b[i]*v)
	}
}

func (mixForm) trial(r *rand.Rand, i int) *nodeTrial {
	const width, used, tokens = 67, 5, 3
	if i > 0 {
		return nil
	}
	p := newNodeTrial(2)
	sum := p.tensor(0, llama.F32, width, tokens, 1)
	experts, weights := p.floats(r, 1, 0, 1, width, used, tokens), p.floats(r, 2, 0, 1, 1, used, tokens)
	weighted := p.tensor(3, llama.F32, width, used, tokens)
	p.instead = func(w *llama.Worker) {
		weighted.Op, weighted.Src[0], weighted.Src[1] = llama.OpMul, experts, weights
		w.RunCopy(weighted)
		part := func(rank int) llama.Tensor {
			return llama.Matrix(llama.F32, unsafe.Add(weighted.Data, 4*width*rank), width, tokens, int(weighted.NB[2]))
		}
		for rank, soFar := 1, part(0); rank < used; rank, soFar = rank+1, *sum {
			w.Apply(llama.OpAdd, llama.Matrix(llama.F32, sum.Data, width, tokens, 4*width), soFar, part(rank))
		}
	}
	return p
}
