package kernel

import (
	"slices"

	"github.com/bigmoe/bigmoe/internal/llama"
)

// Work is the kinds of product and attention that a model has. Its zero value is none.
type Work struct {
	experts, dense []llama.Type
	attention      []widths
}

// Add notes a product with experts, a plain one with dense weights, or a node of attention.
func (w *Work) Add(node *llama.Tensor) {
	switch {
	case node.Op == llama.OpMulMatID:
		w.experts = include(w.experts, node.Src[0].Type)
	case node.Op == llama.OpMulMat:
		w.dense = include(w.dense, node.Src[0].Type)
	case attends(node):
		w.attention = include(w.attention, widthsOf(node))
	}
}

// Kernels names those of ours that serve some of the work on this CPU. It runs their trials.
func (w *Work) Kernels() (names []string) {
	for _, t := range w.experts {
		names = includeOurs(names, choiceFor(t).experts)
	}
	for _, t := range w.dense {
		names = includeOurs(names, choiceFor(t).dense)
	}
	for _, widths := range w.attention {
		if a := attentionFor(widths); a != nil {
			names = include(names, "attention "+a.String())
		}
	}
	slices.Sort(names)
	return names
}

func includeOurs(names []string, kernels [regimes]Kernel) []string {
	for _, k := range kernels {
		if k != nil {
			names = include(names, Name(k))
		}
	}
	return names
}

func include[T comparable](set []T, value T) []T {
	if slices.Contains(set, value) {
		return set
	}
	return append(set, value)
}
