package synth_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/gguf/modelfile"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, s synth.Spec) *modelfile.Model {
	t.Helper()
	m, err := modelfile.Open(synthtest.Model(t, s))
	check(t, err)
	return m
}

// routeSpy reads the experts that the last layer chose. It stands in for that layer's down
// projection, which spoils the logits but not the routing.
type routeSpy struct {
	weight string
	node   *llama.Tensor
	routes [][]int32
}

func (s *routeSpy) Visit(ctx *llama.Context, node *llama.Tensor, _ bool) {
	if node.Src[2] != nil && node.Src[0].Name() == s.weight {
		s.node = node
		ctx.TakeOver(node, 0)
	}
}

func (s *routeSpy) Compute(_, _, _ int) {
	ids := s.node.Src[2]
	s.routes = append(s.routes, slices.Clone(unsafe.Slice((*int32)(ids.Data), ids.NE[0])))
	clear(unsafe.Slice((*byte)(s.node.Data), s.node.Bytes()))
}

// decode feeds the tokens of prompt to stock llama.cpp one by one, and then n greedy ones.
func decode(t *testing.T, m *modelfile.Model, hook llama.Hook, prompt string, n int) (text string, last []float32) {
	t.Helper()
	model, err := llama.LoadStock(m.Shards, nil)
	check(t, err)
	defer model.Close()
	ctx, err := model.NewContext(llama.ContextParams{Length: 256, Batch: 32, Threads: 1, Hook: hook})
	check(t, err)
	defer ctx.Close()
	tokens := model.Vocab.Tokenize(nil, prompt)
	n += len(tokens)
	for i := range n {
		if i == len(tokens) {
			next := llama.Token(slices.Index(last, slices.Max(last)))
			tokens, text = append(tokens, next), text+string(model.Vocab.Piece(nil, next, true))
		}
		check(t, ctx.Decode(tokens[i:i+1], 1))
		last = slices.Clone(ctx.Logits(-1))
		if slices.ContainsFunc(last, func(l float32) bool { return !(math.Abs(float64(l)) < 100) }) {
			t.Fatalf("token %d has wild logits: %v", i, last[:8])
		}
	}
	return text, last
}

func specs() map[string]synth.Spec {
	specs := map[string]synth.Spec{
		"mixed":  {ExpertTypes: []llama.Type{llama.Q4_K, llama.Q6_K, llama.IQ2_XS, llama.F16}, DenseType: llama.Q4_K, Seed: 1},
		"shards": {Shards: 3, DenseType: llama.F16, Layers: 3, Experts: 12, Used: 3},
	}
	for _, a := range synth.Architectures {
		specs[string(a)] = synth.Spec{Architecture: a}
		specs[string(a)+" small"] = synth.Spec{Architecture: a, Tied: a != synth.GPTOSS, Layers: 2, Shards: 2, Seed: 2}
	}
	for _, t := range []llama.Type{
		llama.F16, llama.Q8_0, llama.Q4_0, llama.Q5_K, llama.Q6_K, llama.MXFP4,
		llama.IQ2_XXS, llama.IQ2_S, llama.IQ3_XXS, llama.IQ3_S, llama.IQ4_NL, llama.IQ4_XS,
	} {
		specs[t.String()] = synth.Spec{ExpertTypes: []llama.Type{t}, Layers: 2}
	}
	return specs
}

func TestFixtures(t *testing.T) {
	const prompt = "A quick brown fox jumps over the lazy dog"
	for name, spec := range specs() {
		t.Run(name, func(t *testing.T) {
			m := write(t, spec)
			text, _ := decode(t, m, nil, prompt, 32)
			words := strings.Fields(text)
			if len(words) != 32 || len(slices.Compact(slices.Sorted(slices.Values(words)))) < 8 {
				t.Errorf("greedy text is not 32 varied words: %q", text)
			}
			if spec.Architecture == synth.Dense {
				return
			}
			checkMisaligned(t, m)

			down := m.Tensors[fmt.Sprintf("blk.%d.ffn_down_exps.weight", m.Values[m.Architecture+".block_count"].(int64)-1)]
			spy := &routeSpy{weight: down.Name}
			decode(t, m, spy, prompt, 0)
			uses, repeats := make([]int, down.Shape[2]), 0
			for i, route := range spy.routes {
				for _, expert := range route {
					uses[expert]++
					if i > 0 && slices.Contains(spy.routes[i-1], expert) {
						repeats++
					}
				}
			}
			used := len(spy.routes[0])
			if used > len(uses)/4 || slices.Sorted(slices.Values(uses))[len(uses)/4] == 0 || repeats > used*len(prompt)*6/10 {
				t.Errorf("routing is not sparse and varied: uses %v, %d repeated from the token before", uses, repeats)
			}

			_, whole := decode(t, m, nil, prompt, 0)
			route := spy.routes[len(spy.routes)-1]
			unrouted := int32(0)
			for slices.Contains(route, unrouted) {
				unrouted++
			}
			zeroExpert(t, m, down, unrouted)
			if _, logits := decode(t, m, nil, prompt, 0); !slices.Equal(logits, whole) {
				t.Error("an expert that was not routed to changed the logits")
			}
			zeroExpert(t, m, down, route[0])
			_, damaged := decode(t, m, nil, prompt, 0)
			var change float64
			for i := range whole {
				change = max(change, math.Abs(float64(whole[i]-damaged[i])))
			}
			if change < 0.1 {
				t.Errorf("zeroing a routed expert moved no logit by more than %g", change)
			}
		})
	}
}

func checkMisaligned(t *testing.T, m *modelfile.Model) {
	t.Helper()
	last, err := os.Stat(m.Shards[len(m.Shards)-1])
	check(t, err)
	endsFile := false
	for _, tensor := range m.Tensors {
		if tensor.Shape[2] == 1 {
			continue
		}
		end := tensor.Offset + tensor.Size
		endsFile = endsFile || tensor.Shard == len(m.Shards)-1 && end == last.Size()
		for at := tensor.Offset; at <= end; at += tensor.Size / tensor.Shape[2] {
			if at%512 == 0 {
				t.Fatalf("%s has an expert boundary at byte %d", tensor.Name, at)
			}
		}
	}
	if !endsFile {
		t.Error("the file does not end with an expert")
	}
}

func zeroExpert(t *testing.T, m *modelfile.Model, tensor modelfile.Tensor, expert int32) {
	t.Helper()
	f, err := os.OpenFile(m.Shards[tensor.Shard], os.O_WRONLY, 0)
	check(t, err)
	defer f.Close()
	size := tensor.Size / tensor.Shape[2]
	_, err = f.WriteAt(make([]byte, size), tensor.Offset+int64(expert)*size)
	check(t, err)
}

func TestTypesDifferByLayerAndProjection(t *testing.T) {
	m := write(t, synth.Spec{Layers: 2, ExpertTypes: []llama.Type{llama.Q8_0, llama.Q4_0, llama.F16}})
	for name, want := range map[string]llama.Type{"0.ffn_gate": llama.Q8_0, "0.ffn_up": llama.Q4_0, "0.ffn_down": llama.F16, "1.ffn_gate": llama.Q4_0} {
		if got := m.Tensors["blk."+name+"_exps.weight"].Type; got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}

func TestSeedDecidesTheWeights(t *testing.T) {
	tail := func(seed uint64) []byte {
		b, err := os.ReadFile(write(t, synth.Spec{Layers: 1, Seed: seed}).Shards[0])
		check(t, err)
		return b[len(b)/2:]
	}
	if first := tail(1); !bytes.Equal(first, tail(1)) || bytes.Equal(first, tail(2)) {
		t.Error("want the same bytes for the same seed, and others for another")
	}
}

func TestTokenizer(t *testing.T) {
	model, err := llama.LoadStock(write(t, synth.Spec{Layers: 1}).Shards, nil)
	check(t, err)
	defer model.Close()
	const imStart, imEnd, text = 3, 4, "user\n  naïve 日本 🙂 bab"
	tokens := append(model.Vocab.Tokenize([]llama.Token{imStart}, text), imEnd)
	var back []byte
	for _, token := range tokens {
		back = model.Vocab.Piece(back, token, true)
	}
	if string(back) != "<|im_start|>"+text+"<|im_end|>" || !model.Vocab.Ends(imEnd) || model.ChatTemplate() != synth.ChatML {
		t.Errorf("tokens %v spell %q; template %q", tokens, back, model.ChatTemplate())
	}
	for want, spec := range map[any]synth.Spec{nil: {Layers: 1, NoTemplate: true}, "x": {Layers: 1, Template: "x"}} {
		if got := write(t, spec).Values["tokenizer.chat_template"]; got != want {
			t.Errorf("template %v, want %v", got, want)
		}
	}
}

func TestImpossibleSpecsAreRefused(t *testing.T) {
	for _, s := range []synth.Spec{{Architecture: "bert"}, {Experts: 2, Used: 3}, {Layers: -1}, {Architecture: synth.GPTOSS, Tied: true}} {
		if _, err := synth.Write(filepath.Join(t.TempDir(), "model.gguf"), s); err == nil {
			t.Errorf("wrote %+v", s)
		}
	}
}
