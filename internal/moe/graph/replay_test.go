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

func TestARouterWhoseTokensMayLieElsewhereIsNotDivided(t *testing.T) {
	for name, change := range map[string]func(g *Graph, scores *llama.Tensor){
		"experts outermost": func(_ *Graph, scores *llama.Tensor) { scores.NE[0], scores.NE[1] = scores.NE[1], scores.NE[0] },
		"reordered, with as many experts": func(g *Graph, scores *llama.Tensor) {
			scores.Op = g.nodes[slices.IndexFunc(g.nodes, (*llama.Tensor).Reorders)].Op
		},
		"a function of weights alone, as long as the batch": func(g *Graph, scores *llama.Tensor) {
			bias := llama.Matrix(llama.F32, nil, int(scores.NE[1]), 1, 4)
			bias.Op, bias.Src[0], scores.Src[1] = llama.OpSquare, scores.Src[0].Src[0], &bias
		},
	} {
		g, _ := visited(t, architectures[0], 32)
		later := &g.Layers[1]
		change(g, later.IDs.Base().Src[0])
		if g.Trace(&g.Layers[0], later) || len(later.router.nodes) == 0 {
			t.Errorf("%s: its %d nodes would be divided", name, len(later.router.nodes))
		}
	}
}
