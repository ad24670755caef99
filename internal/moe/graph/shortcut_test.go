package graph

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

type idle struct {
	*Graph
	edits []func(node *llama.Tensor) // make a graph that llama.cpp does not build today
}

func (idle) Compute(_, _, _ int) {}

func (h idle) Visit(ctx *llama.Context, node *llama.Tensor, fresh bool) {
	for _, edit := range h.edits {
		edit(node)
	}
	h.Graph.Visit(ctx, node, fresh)
}

// visited returns what a graph has made of a batch, which is stopped at its first node. The gates check what shortcuts compute.
func visited(t *testing.T, arch synth.Architecture, tokens int, edits ...func(*llama.Tensor)) (*Graph, *llama.Context) {
	model, err := llama.LoadHollow(synthtest.Shards(t, synth.Spec{Architecture: arch, Layers: 4}), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	params, survey := llama.ContextParams{Length: 256, Batch: 32, Threads: 1, AllLogits: true}, NewSurvey(model)
	if _, err := survey.Measure(params, 1); err != nil {
		t.Fatal(err)
	}
	weights := Weights{All: model.Weights, Banks: map[*llama.Tensor]int{}, Tables: map[*llama.Tensor]Extent{}}
	for _, w := range model.Weights {
		if survey.Role(w) == Experts {
			weights.Banks[w] = len(weights.Banks)
		} else if survey.Role(w) == Table {
			weights.Tables[w] = Extent{}
		}
	}
	g := New(weights, true, false)
	params.Hook = idle{g, edits}
	ctx, err := model.NewContext(params)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(ctx.Close)
	ctx.Abort(true)
	if err := ctx.Decode(make([]llama.Token, tokens), tokens); !errors.Is(err, llama.ErrAborted) || g.Err != nil {
		t.Fatal(err, g.Err)
	}
	return g, ctx
}

type shortcuts struct{ chains, mixes, states int }

func count(g *Graph) (n shortcuts, nets int) {
	for _, j := range g.Jobs {
		_, isNet := j.Operation.(*kernel.DeltaNet)
		_, ours := j.Node.Job()
		switch {
		case j.Chain != nil:
			n.chains++
		case j.Original.Op == llama.OpAdd && ours:
			n.mixes++
		case isNet:
			if nets++; j.Original.Src[5] != j.Node.Src[5] {
				n.states++
			}
		}
	}
	return n, nets
}

var architectures = []synth.Architecture{synth.Split, synth.Fused, synth.GPTOSS, synth.Grouped, synth.Hybrid, synth.DeltaNet}

var hasDeltaNets = cpu.X86.HasAVX2 && cpu.X86.HasFMA

func TestEveryLayerTakesItsShortcuts(t *testing.T) {
	for _, arch := range architectures {
		for _, tokens := range []int{1, 20} {
			g, _ := visited(t, arch, tokens)
			got, nets := count(g)
			want := shortcuts{len(g.Layers), len(g.Layers), nets}
			if tokens > 1 {
				want.chains = 0
			}
			if got != want || len(g.Layers) == 0 {
				t.Errorf("%s, %d tokens: %+v, want %+v", arch, tokens, got, want)
			}
			if arch == synth.DeltaNet && hasDeltaNets && nets == 0 {
				t.Errorf("%d tokens: no delta net was taken over", tokens)
			}
			if !slices.ContainsFunc(g.Jobs, func(j Job) bool { return len(j.Prelude) > 3 }) {
				t.Errorf("%s, %d tokens: no job has a prelude of several nodes", arch, tokens)
			}
		}
	}
}

func TestAStateThatIsCopiedBackInAnotherOrderIsNotKeptInPlace(t *testing.T) {
	if !hasDeltaNets {
		t.Skip("no such kernel for this CPU")
	}
	for _, side := range []string{"source", "target"} {
		g, _ := visited(t, synth.DeltaNet, 1, func(node *llama.Tensor) {
			from := node.Src[0]
			if node.Op != llama.OpCopy || from.NE[0] != from.NE[1] {
				return
			}
			transposed := from
			if side == "target" {
				node.NE, node.NB, transposed = from.NE, from.NB, node
			}
			transposed.NB[0], transposed.NB[1] = transposed.NB[1], transposed.NB[0]
		})
		if got, nets := count(g); nets == 0 || got.states != 0 {
			t.Errorf("with a transposed %s, %d of %d states are kept in place", side, got.states, nets)
		}
	}
}

func TestReadingWhatAShortcutSkippedUndoesIt(t *testing.T) {
	for _, arch := range []synth.Architecture{synth.DeltaNet, synth.GPTOSS} { // whose mix has a prelude
		t.Run(string(arch), func(t *testing.T) { undoEveryShortcut(t, arch) })
	}
}

func undoEveryShortcut(t *testing.T, arch synth.Architecture) {
	g, ctx := visited(t, arch, 1)
	nodes := slices.Clone(g.nodes)
	for hidden := range g.holes {
		reader := llama.Matrix(llama.F32, nil, 1, 1, 4)
		reader.Op, reader.Src[0] = llama.OpSquare, hidden
		g.Visit(ctx, &reader, false)
	}
	if left, _ := count(g); left != (shortcuts{}) {
		t.Errorf("%+v are left", left)
	}
	for _, node := range nodes {
		runs := 0
		if node.Computed() {
			runs++
		}
		for _, j := range g.Jobs {
			if j.Node.Computed() && slices.Contains(j.Prelude, node) {
				runs++
			}
		}
		if runs != 1 {
			t.Errorf("%s would run %d times", node.Name(), runs)
		}
	}
}

// An undone shortcut's nodes may join the prelude of the node that undid it, where a second reader must leave them.
func TestAShortcutIsUndoneOnce(t *testing.T) {
	g, ctx := visited(t, synth.Split, 1)
	mix := g.Jobs[slices.IndexFunc(g.Jobs, func(j Job) bool { return j.Original.Op == llama.OpAdd })]
	weighted := mix.Node.Src[1].Base()
	g.nodes = g.nodes[:slices.Index(g.nodes, mix.Node)+1]
	table, row := slices.Collect(maps.Keys(g.Tables))[0], llama.Matrix(llama.I32, nil, 1, 1, 4)
	row.ViewSrc = weighted
	for range 2 {
		gather := llama.Matrix(llama.F32, nil, 1, 1, 4)
		gather.Op, gather.Src[0], gather.Src[1] = llama.OpGetRows, table, &row
		g.Visit(ctx, &gather, false)
	}
	if g.Err != nil || !slices.Contains(g.Jobs[len(g.Jobs)-2].Prelude, weighted) {
		t.Fatal("the first reader has not taken the mix into its prelude:", g.Err)
	}
	if weighted.Computed() || mix.Node.Computed() {
		t.Error("the mix would run in the graph, and again in the prelude")
	}
}
