package graph

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

func TestPartsOfABatchAreGuessedAsTheWholeIs(t *testing.T) {
	const tokens = 32
	random, space := rand.New(rand.NewPCG(1, 1)), kernel.NewWorkspace()
	defer space.Close()
	for _, arch := range architectures {
		g, _ := visited(t, arch, tokens)
		running, later := &g.Layers[0], &g.Layers[1]
		if !g.Trace(running, later) {
			t.Fatalf("%s: its router cannot be divided", arch)
		}
		filled := slices.Clone(running.router.inputs)
		for _, node := range later.router.nodes {
			for _, source := range node.Src {
				if g.isWeight[source] {
					filled = append(filled, source)
				}
			}
		}
		for _, tensor := range filled {
			var memory offheap.Buffer
			t.Cleanup(memory.Free)
			floats := offheap.Slice[float32](&memory, int(tensor.NE[0])*tensor.Rows())
			for i := range floats {
				floats[i] = float32(random.NormFloat64() / 4)
			}
			tensor.Data = memory.Reserve(0)
		}
		guess := func(bounds ...int) (experts []int) {
			for i, from := range bounds[:len(bounds)-1] {
				var r Replay
				ids := r.Run(g, running, later, from, bounds[i+1], space)
				for token := range bounds[i+1] - from {
					for rank := range int(ids.NE[0]) {
						experts = append(experts, ids.Int(rank, token))
					}
				}
				r.Free()
			}
			return experts
		}
		whole, parts := guess(0, tokens), guess(0, 9, 20, tokens)
		if used := int(later.IDs.NE[0]); !slices.Equal(whole, parts) || slices.Equal(whole[used:], whole[:len(whole)-used]) {
			t.Errorf("%s: the whole batch chose %v, and its parts %v", arch, whole, parts)
		}
	}
}

func TestARouterThatReordersItsTokensIsNotDivided(t *testing.T) {
	g, _ := visited(t, architectures[0], 32, func(node *llama.Tensor) {
		if node.Op == llama.OpSoftMax {
			node.NE[0], node.NE[1] = node.NE[1], node.NE[0]
		}
	})
	if g.Trace(&g.Layers[0], &g.Layers[1]) {
		t.Error("a part would be cut across its experts")
	}
}
