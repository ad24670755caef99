package engine

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"
	"testing"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// The routers: softmax, a softmax after the choice with a bias, biased sigmoid in groups, biased sigmoid, sigmoid.
var routers = []synth.Architecture{synth.Split, synth.GPTOSS, synth.Grouped, synth.Hybrid, synth.Fused}

// generated returns the logits of each of tokens, fed as generated tokens after a prompt of two.
func generated(t *testing.T, e *Engine, tokens []llama.Token) (logits [][]float32) {
	t.Helper()
	if _, err := e.Decode(t.Context(), tokens[:2], 2); err != nil {
		t.Fatal(err)
	}
	for _, token := range tokens[2:] {
		if _, err := e.Next(t.Context(), token); err != nil {
			t.Fatal(err)
		}
		logits = append(logits, slices.Clone(e.Logits(-1)))
	}
	return logits
}

func same(a, b [][]float32) bool { return slices.EqualFunc(a, b, slices.Equal) }

func lossy(l base.Lossy, cache int64) Config {
	config := small()
	config.Lossy, config.Cache = l, cache
	return config
}

func TestZeroStrengthIsLossless(t *testing.T) {
	tokens := madeUpPrompt(16, 200)
	for _, arch := range routers {
		path := synthtest.Model(t, synth.Spec{Architecture: arch})
		want := generated(t, open(t, path, small()), tokens)
		// The least strength above zero runs all of the machinery.
		for _, l := range []base.Lossy{{ExpertsUsed: 4}, {DropCold: 1e-300, DropInPrefill: true}, {CacheAware: 1e-300}} {
			if !same(generated(t, open(t, path, lossy(l, 2<<20)), tokens), want) {
				t.Errorf("%s, %+v: the logits changed", arch, l)
			}
		}
	}
}

func TestExpertsUsedEqualsStock(t *testing.T) {
	for _, arch := range routers {
		path := synthtest.Model(t, synth.Spec{Architecture: arch})
		config := lossy(base.Lossy{ExpertsUsed: 2}, 2<<20)
		want := stock(t, path, config, 20)
		mustMatch(t, open(t, path, config), want)
		if v, _ := open(t, path, small()).compare(t.Context(), want); v.Different == 0 {
			t.Errorf("%s: two experts give the logits of four", arch)
		}
	}
}

// llama.cpp aborts when a graph outgrows its room.
func TestEveryNumberOfExpertsRunsOrIsRefused(t *testing.T) {
	for _, arch := range routers {
		path := synthtest.Model(t, synth.Spec{Architecture: arch, Layers: 12, Experts: 32, ExpertTypes: types(llama.Q4_0)})
		const own = 4
		more := sort.Search(32-own, func(i int) bool {
			_, err := PlanFor(t.Context(), path, lossy(base.Lossy{ExpertsUsed: own + 1 + i}, 0))
			if err != nil && !strings.Contains(err.Error(), "experts cannot be used") {
				t.Fatal(err)
			}
			return err != nil
		})
		if more == 0 || arch == synth.Split && own+more == 32 {
			t.Errorf("%s has room for %d experts", arch, own+more)
		}
		config := lossy(base.Lossy{ExpertsUsed: own + more}, 0)
		mustMatch(t, open(t, path, config), stock(t, path, config, 3))
	}
}

func TestLossyRepeatsUnderRandomDelays(t *testing.T) {
	tokens := madeUpPrompt(24, 200)
	for _, arch := range routers {
		path := synthtest.Model(t, synth.Spec{Architecture: arch})
		lossless := generated(t, open(t, path, small()), tokens)
		for _, l := range []base.Lossy{{DropCold: 1}, {CacheAware: 0.3}, {ExpertsUsed: 3, DropCold: 0.9, DropInPrefill: true, CacheAware: 0.15}} {
			config := lossy(l, 2<<20)
			first := generated(t, open(t, path, config), tokens)
			config.PlainReaders, config.Flash.Intercept, config.Readers = true, jitter(3), 7
			if again := generated(t, open(t, path, config), tokens); !same(first, again) || same(first, lossless) {
				t.Errorf("%s, %+v: repeats %v, changes nothing %v", arch, l, same(first, again), same(first, lossless))
			}
		}
	}
}

// reference applies the options inside stock llama.cpp, from their definitions and by the names of its nodes.
// Its cache never evicts, so an expert is cached once it has been used.
type reference struct {
	base.Lossy
	softmax    bool
	generating bool
	worker     *llama.Worker
	originals  []llama.Tensor
	layers     map[string]*referenceLayer
}

type referenceLayer struct {
	used   map[int32]bool
	ranges []float64
	logits []float32
	ids    *llama.Tensor
}

func (r *reference) Visit(ctx *llama.Context, node *llama.Tensor, _ bool) {
	kind, number, _ := strings.Cut(node.Name(), "-")
	if r.layers[number] == nil {
		r.layers[number] = &referenceLayer{used: map[int32]bool{}}
	}
	if node.Op == llama.OpArgsort && kind == "ffn_moe_argsort" || node.Op == llama.OpSoftMax && kind == "ffn_moe_probs" || node.Op == llama.OpMul && kind == "ffn_moe_weighted" {
		r.originals = append(r.originals, *node)
		ctx.TakeOver(node, len(r.originals)-1)
	}
}

func floats(t *llama.Tensor, n int) []float32 { return unsafe.Slice((*float32)(t.Data), n) }

func (r *reference) Compute(job, thread, _ int) {
	if thread != 0 {
		return
	}
	node := &r.originals[job]
	kind, number, _ := strings.Cut(node.Name(), "-")
	l := r.layers[number]
	const experts, k = 16, 4
	switch kind {
	case "ffn_moe_probs":
		l.logits = slices.Clone(floats(node.Src[0], experts))
		r.worker.RunCopy(node)
	case "ffn_moe_argsort":
		r.worker.RunCopy(node)
		order := unsafe.Slice((*int32)(node.Data), experts*node.Rows())
		if z := floats(node.Src[0], experts); r.generating && r.CacheAware > 0 {
			if r.softmax {
				z = l.logits
			}
			copy(order, r.choose(l, z, slices.Clone(order), k))
		}
		l.ids = new(*node)
		l.ids.Data = unsafe.Pointer(&slices.Clone(order)[0])
	default:
		for token := range l.ids.Rows() {
			ids := unsafe.Slice((*int32)(l.ids.Row(token, 0)), k)
			dropped := r.drop(l, ids, floats(node.Src[1], k*l.ids.Rows())[token*k:][:k])
			for rank, id := range ids {
				l.used[id] = l.used[id] || !dropped[rank]
			}
		}
		r.worker.RunCopy(node)
	}
}

func (r *reference) choose(l *referenceLayer, z []float32, order []int32, k int) []int32 {
	finite := slices.DeleteFunc(slices.Clone(z), func(f float32) bool { return math.IsInf(float64(f), -1) })
	l.ranges = append(l.ranges, float64(slices.Max(finite))-float64(slices.Min(finite)))
	mean := 0.0
	for _, d := range l.ranges {
		mean += d / float64(len(l.ranges))
	}
	boosted := func(e int32) float64 {
		if l.used[e] || e == order[0] || e == order[1] {
			return float64(z[e]) + r.CacheAware*mean
		}
		return float64(z[e])
	}
	chosen := slices.SortedStableFunc(slices.Values(order), func(a, b int32) int { return cmp.Compare(boosted(b), boosted(a)) })[:k]
	slices.SortFunc(chosen, func(a, b int32) int { return slices.Index(order, a) - slices.Index(order, b) })
	return chosen
}

func (r *reference) drop(l *referenceLayer, ids []int32, w []float32) []bool {
	dropped := make([]bool, len(ids))
	var all, kept float64
	for _, weight := range w {
		all += float64(weight)
	}
	for i, id := range ids {
		if dropped[i] = r.generating && !l.used[id] && w[i] != slices.Max(w) && float64(w[i])/all < r.DropCold/float64(len(ids)); !dropped[i] {
			kept += float64(w[i])
		}
	}
	for i := range w {
		if w[i] *= float32(all / kept); dropped[i] {
			w[i] = 0
		}
	}
	return dropped
}

func TestLossyMatchesAReference(t *testing.T) {
	tokens := madeUpPrompt(14, 200)
	for _, arch := range routers {
		path := synthtest.Model(t, synth.Spec{Architecture: arch})
		lossless := generated(t, open(t, path, small()), tokens)
		model, err := llama.LoadStock([]string{path}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		worker := llama.NewWorker()
		defer worker.Close()
		for _, l := range []base.Lossy{{DropCold: 1}, {CacheAware: 0.3}} {
			r := &reference{Lossy: l, softmax: arch == synth.Split, worker: worker, layers: map[string]*referenceLayer{}}
			ctx, err := model.NewContext(llama.ContextParams{Length: 256, Batch: 32, Threads: 2, AllLogits: true, Hook: r})
			if err == nil {
				err = ctx.Decode(tokens[:2], 2)
			}
			r.generating = true
			var want [][]float32
			for i := 2; i < len(tokens) && err == nil; i++ {
				err = ctx.Decode(tokens[i:i+1], 1)
				want = append(want, slices.Clone(ctx.Logits(-1)))
			}
			if err != nil {
				t.Fatal(err)
			}
			ctx.Close()
			if got := generated(t, open(t, path, lossy(l, 0)), tokens); !same(got, want) || same(want, lossless) {
				t.Errorf("%s, %+v: equals the reference %v, which is lossless %v", arch, l, same(got, want), same(want, lossless))
			}
		}
	}
}

func TestLossyOptionsThatCannotActAreRefused(t *testing.T) {
	dense, one := synthtest.Model(t, synth.Spec{Architecture: synth.Dense}), synthtest.Model(t, synth.Spec{Used: 1})
	for _, c := range []struct {
		path  string
		lossy base.Lossy
		cause string
	}{
		{dense, base.Lossy{DropCold: 0.5}, "no experts"},
		{dense, base.Lossy{ExpertsUsed: 2}, "has 0"},
		{one, base.Lossy{ExpertsUsed: 17}, "has 16"},
		{one, base.Lossy{DropCold: 0.5}, "two or more experts"},
		{one, base.Lossy{CacheAware: 0.5}, "two or more experts"},
		{one, base.Lossy{CacheAware: math.NaN()}, "between 0 and 1"},
	} {
		if _, err := tryOpen(t, c.path, lossy(c.lossy, 0)); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%+v: %v", c.lossy, err)
		}
	}
}
