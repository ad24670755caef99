package llama

import (
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// DryRun creates a context of one batch and computes a few tokens in it as if every weight of a hollow
// model were zero. That reaches the checks that ggml makes only as it computes. The model is of no use afterwards.
func (m *Model) DryRun(batch int, q Quantised) error {
	hook := &zeroWeights{isWeight: map[*Tensor]bool{}}
	defer hook.free()
	for _, t := range m.Weights {
		hook.isWeight[t] = true
	}
	ctx, err := m.NewContext(ContextParams{Length: batch, Batch: batch, Threads: 1, Hook: hook, Quantised: q})
	if err != nil {
		return err
	}
	defer ctx.Close()
	for _, tokens := range []int{2, 1} { // some models have one graph for prompts and one for single tokens
		if err := ctx.Decode(make([]Token, tokens), 1); err != nil {
			return err
		}
	}
	return nil
}

// zeroWeights is a Hook. It spares ggml the products with weights and the lookups in them, which are all but the whole work.
type zeroWeights struct {
	isWeight map[*Tensor]bool
	spared   []*Tensor
	zeros    []offheap.Buffer // each larger than the last
	room     int64
}

func (z *zeroWeights) Visit(ctx *Context, node *Tensor, _ bool) {
	if z.isWeight[node.Base()] { // only a view
		return
	}
	if (node.Op == OpMulMat || node.Op == OpMulMatID || node.Op == OpGetRows) && z.isWeight[node.Src[0].Base()] {
		ctx.TakeOver(node, len(z.spared))
		z.spared = append(z.spared, node)
		return
	}
	for _, source := range node.Src {
		if source != nil && z.isWeight[source.Base()] {
			if source.Bytes() >= z.room {
				z.zeros, z.room = append(z.zeros, offheap.Buffer{}), source.Bytes()+1
			}
			source.Data = z.zeros[len(z.zeros)-1].Reserve(int(z.room))
		}
	}
}

func (z *zeroWeights) Compute(job, _, _ int) {
	clear(unsafe.Slice((*byte)(z.spared[job].Data), z.spared[job].Bytes()))
}

func (z *zeroWeights) free() {
	for i := range z.zeros {
		z.zeros[i].Free()
	}
}
