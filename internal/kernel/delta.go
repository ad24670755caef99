package kernel

import (
	"math"
	"math/rand/v2"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// DeltaNet computes ggml's GATED_DELTA_NET, the recurrent layer of Qwen3.5 and later.
//
// A head's state is a square matrix. For each token ggml goes through it four times: to decay it, to multiply it by the key,
// to add what that lacks of the value, and to multiply it by the query. No row affects another, so here
// a few rows stay in the first-level cache for all the tokens, and each takes two passes.
type DeltaNet struct {
	name string
	// decay scales n rows, a multiple of four, and multiplies each by the key.
	decay func(out, key, state *float32, n, cols int, factor float32)
	// update adds to each row the key times its delta, and replaces that with the row's product with the query.
	update func(deltas, query, state *float32, n, cols int, key *float32)

	inPlace bool
}

func (d *DeltaNet) String() string { return "delta net " + d.name }

// InPlace returns the operation that changes the state where its source holds it, and leaves the node's own copy unwritten.
func (d DeltaNet) InPlace() Operation {
	d.inPlace = true
	return &d
}

const deltaRows = 32

// isDeltaNet reports whether node is a delta net of one sequence, with one decay for each head and only its last state.
func isDeltaNet(node *llama.Tensor) bool {
	if node.Op != llama.OpDeltaNet {
		return false
	}
	k, v, decay := node.Src[1], node.Src[2], node.Src[3]
	return node.Param(0) == 1 && v.NE[0]%headUnit == 0 && k.NE[0] == v.NE[0] && v.NE[3] == 1 && decay.NE[0] == 1 && node.UsesOnly(6, 1)
}

// Compute implements Operation.
func (d *DeltaNet) Compute(t Thread, node *llama.Tensor) {
	q, k, v, decay, beta := node.Src[0], node.Src[1], node.Src[2], node.Src[3], node.Src[4]
	cols, heads, tokens := int(v.NE[0]), int(v.NE[1]), int(v.NE[2])
	scale, all := 1/float32(math.Sqrt(float64(cols))), elements[float32](node)
	before, after := elements[float32](node.Src[5]), all[tokens*heads*cols:]
	if d.inPlace {
		after = before
	}
	compute := func(from, to int) { // rows of one head
		head, factors := from/cols, offheap.Slice[float32](&t.In, tokens)
		for token := range factors {
			factors[token] = floatsOf(decay, head, token)[0]
		}
		t.GGML.Exp(factors)
		sums := &offheap.Slice[[deltaRows]float32](&t.out, 1)[0]
		queryHead, keyHead := head%int(q.NE[1]), head%int(k.NE[1])
		for row := from; row < to; row += deltaRows {
			state := after[row*cols:][:deltaRows*cols]
			if d.inPlace {
				stream(unsafe.Slice((*byte)(unsafe.Pointer(&state[0])), 4*len(state)))
			} else {
				copy(state, before[row*cols:])
			}
			for token, factor := range factors {
				key, rate := (*float32)(k.Row(keyHead, token)), floatsOf(beta, head, token)[0]
				d.decay(&sums[0], key, &state[0], deltaRows, cols, factor)
				for i, value := range (*[deltaRows]float32)(floatsOf(v, head, token)[row%cols:]) {
					sums[i] = (value - sums[i]) * rate
				}
				d.update(&sums[0], (*float32)(q.Row(queryHead, token)), &state[0], deltaRows, cols, key)
				out := (*[deltaRows]float32)(all[token*heads*cols+row:])
				for i := range out {
					out[i] = sums[i] * scale
				}
			}
			t.Between()
		}
	}
	if tokens > 1 {
		t.each(heads, func(head int) { compute(head*cols, (head+1)*cols) })
		return
	}
	// One token goes at memory's speed, which is best in long runs.
	first, end := t.share(heads * cols / deltaRows)
	for from, to := first*deltaRows, 0; from < end*deltaRows; from = to {
		to = min(end*deltaRows, (from/cols+1)*cols)
		compute(from, to)
	}
}

type deltaForm struct{ cols int }

func (f deltaForm) trial(r *rand.Rand, i int) *nodeTrial {
	if tokens := []int{1, 3, 70}; i < len(tokens) { // a later ggml may well take long batches in chunks
		return newDeltaProblem(r, f.cols, 2, 4>>(i/2), tokens[i], 2)
	}
	return nil
}

func newDeltaProblem(r *rand.Rand, cols, keyHeads, heads, tokens, threads int) *nodeTrial {
	p, unit := newNodeTrial(threads), 1/math.Sqrt(float64(cols))
	p.tensor(0, llama.F32, cols*heads, tokens+cols, 1).SetOp(llama.OpDeltaNet, 1)
	p.floats(r, 1, 0, unit, cols, keyHeads, tokens)
	p.floats(r, 2, 0, unit, cols, keyHeads, tokens)
	p.floats(r, 3, 0, 1, cols, heads, tokens)
	p.floats(r, 4, -0.3, 0.1, 1, heads, tokens)
	p.floats(r, 5, 0.5, 0.2, 1, heads, tokens)
	p.floats(r, 6, 0, 1, cols, cols, heads)
	return p
}
