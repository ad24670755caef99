package kernel

import (
	"testing"

	"github.com/bigmoe/bigmoe/internal/llama"
)

func TestAttentionOfAnotherBuildStepsAside(t *testing.T) {
	if !llama.ComputesInHalves() || len(tokenForm{}.candidates()) == 0 {
		t.Skip("needs a kernel that computes in halves")
	}
	for _, o := range (tokenForm{}).candidates() {
		a := o.(*Attention)
		others := map[string]*Attention{"floats": floatAttention(a.fusesSinks)}
		if llama.SVEBytes() > 0 {
			others["halves"] = new(*a)
			others["halves"].score = scoring(scoreHalves)
		}
		for name, other := range others {
			if prove(tokenForm{64, 64}, []Operation{other}) != nil {
				t.Errorf("sums of %s passed the trial", name)
			}
		}
	}
}
