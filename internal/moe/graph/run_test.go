package graph

import (
	"slices"
	"testing"

	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/llama"
)

func TestLinkingKeepsTheOrderOfNodesAndSavesBarriers(t *testing.T) {
	for _, arch := range architectures {
		for _, tokens := range []int{1, 20} {
			g, _ := visited(t, arch, tokens)
			forGGML := func() []*llama.Tensor {
				return slices.DeleteFunc(slices.Clone(g.nodes), func(node *llama.Tensor) bool { return !node.Computed() || node.OnlyViews() })
			}
			want := forGGML()
			g.Link()
			g.Link()
			var got []*llama.Tensor
			for _, node := range forGGML() {
				got = append(got, node)
				if index, ours := node.Job(); ours {
					for j := g.Jobs[index].Next; j != nil; j = j.Next {
						got = append(got, j.Node)
					}
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s, %d tokens: %d nodes would run in place of %d, or in another order", arch, tokens, len(got), len(want))
			}
			left := len(forGGML())
			if whole := hasDeltaNets && tokens == 1 && (arch == synth.Split || arch == synth.GPTOSS); left == len(want) || whole && left != 1 {
				t.Errorf("%s, %d tokens: %d of %d barriers are left", arch, tokens, left, len(want))
			}
		}
	}
}
