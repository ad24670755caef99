package kernel

import (
	"sync"

	"github.com/bigmoe/bigmoe/internal/llama"
)

// tiledCells is the number of cells from which ggml multiplies in tiles, and rounds differently.
const tiledCells = 8

// A candidate is a vector kernel that this CPU can run. It serves only where it proves to have ggml's bits.
type candidate interface {
	Kernel
	String() string
}

// A choice holds the kernels for one type, nil where there is none.
type choice struct {
	experts, dense [regimes]Kernel
}

// A regime is a range of cell counts within which ggml uses one algorithm.
type regime int

const (
	oneCell  regime = iota
	fewCells        // llamafile's sgemm takes some dense products from here on
	manyCells
	regimes
)

func regimeOf(cells int) regime {
	switch {
	case cells >= tiledCells:
		return manyCells
	case cells > 1:
		return fewCells
	}
	return oneCell
}

var choices [256]struct {
	once sync.Once
	choice
}

func choiceFor(t llama.Type) *choice {
	c := &choices[t]
	c.once.Do(func() { c.choice = choose(t, candidates(t)) })
	return &c.choice
}

// choose gives each use to the first candidate that agrees with ggml on it.
func choose(t llama.Type, candidates []candidate) (c choice) {
	if len(candidates) == 0 {
		return c
	}
	trial := newTrial(t)
	defer trial.close()
	for _, k := range candidates {
		expertsSoFar := true // the experts of one node see any number of cells up to the most
		for r := range regimes {
			expertsSoFar = expertsSoFar && c.experts[manyCells] == nil && trial.agrees(k, llama.OpMulMatID, r)
			if expertsSoFar && c.experts[r] == nil {
				c.experts[r] = k
			}
			if c.dense[r] == nil && trial.agrees(k, llama.OpMulMat, r) {
				c.dense[r] = k
			}
		}
	}
	return c
}

// ForExperts returns the fastest kernel that has the bits of ggml's MUL_MAT_ID
// for every number of cells up to mostCells.
func ForExperts(t llama.Type, mostCells int) Kernel {
	if k := choiceFor(t).experts[regimeOf(mostCells)]; k != nil {
		return k
	}
	return Reference(t)
}

// ForDense returns a kernel that has the bits of ggml's MUL_MAT for that many
// cells, or nil where ggml should keep the node. As in ggml, cells counts the
// second dimension of the activations alone.
func ForDense(t llama.Type, cells int) Kernel { return choiceFor(t).dense[regimeOf(cells)] }

// Name describes a kernel to the user: "q4_K avx512", or "ggml" for Reference and nil.
func Name(k Kernel) string {
	if ours, ok := k.(candidate); ok {
		return ours.String()
	}
	return "ggml"
}

// Serving names the kernels of ours that would compute a product or attention, for a batch of any size.
func Serving(node *llama.Tensor) (names []string) {
	if a := ForAttention(node); a != nil {
		return []string{"attention " + a.String()}
	}
	kernels := choiceFor(node.Src[0].Type).dense
	if node.Op == llama.OpMulMatID {
		kernels = choiceFor(node.Src[0].Type).experts
	}
	for _, k := range kernels {
		if k != nil {
			names = append(names, Name(k))
		}
	}
	return names
}
