package graph

import (
	"slices"

	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// keepStateInPlace takes a shortcut if back is the last of a delta net's copies. llama.cpp copies the state out of the context,
// has the net copy and change it, and copies it back. With one sequence the net can change it where it lies.
func (g *Graph) keepStateInPlace(back *llama.Tensor) {
	changed := back.Src[0]
	job, ours := changed.Base().Job()
	if !ours {
		return
	}
	j := &g.Jobs[job]
	net, isNet := j.Operation.(*kernel.DeltaNet)
	if !isNet {
		return
	}
	state := j.Original.Src[5]
	out, size := state.Base(), state.Bytes()
	at := slices.Index(g.nodes, out)
	if at < 0 || out.Op != llama.OpGetRows || out.Bytes() != size || changed.Bytes() != size || changed.ViewOffs != j.Node.Bytes()-size {
		return
	}
	held := out.Src[0]
	if held.Type != llama.F32 || held.Rows() != 1 || back.Type != llama.F32 || back.Data != held.Data || back.Bytes() != size {
		return
	}
	if !changed.Contiguous() || !back.Contiguous() { // the copy would reorder it
		return
	}
	isState := func(t *llama.Tensor) bool {
		return t != nil && (t.Base() == out || t.Base() == held.Base() || t.Base() == j.Node && t.ViewOffs+t.Bytes() > changed.ViewOffs)
	}
	for _, between := range g.nodes[at+1 : len(g.nodes)-1] {
		if between != j.Node && !between.OnlyViews() && (isState(between) || slices.ContainsFunc(between.Src[:], isState)) {
			return
		}
	}
	s := g.takeShortcut(job, []*llama.Tensor{out, back})
	g.hide(s, out)
	g.holes[j.Node] = hole{s, changed.ViewOffs}
	j.Operation, j.Original.Src[5] = net.InPlace(), held
}
