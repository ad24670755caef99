package main

import (
	"cmp"
	"flag"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe/internal/gguf"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama"
)

var wholeSweep = flag.Bool("whole-sweep", false, "try every damaged header, not a sample")

// A damage gives one key of a model another value, or none.
type damage struct {
	model, key, how string
	value           any
}

func (d damage) String() string { return d.model + "/" + d.key + "/" + d.how }

var sweptModels = map[string]synth.Spec{
	"attention": {Architecture: synth.Split},
	"hybrid":    {Architecture: synth.Hybrid},
	"gpt-oss":   {Architecture: synth.GPTOSS, PreTokenizer: "gpt-4o"},
	"grouped":   {Architecture: synth.Grouped},
	"dense":     {Architecture: synth.Dense},
}

func sweptModel(t *testing.T, name string, edit func([]gguf.Key) []gguf.Key) string {
	spec := sweptModels[name]
	spec.Layers, spec.Experts, spec.Used, spec.ExpertTypes, spec.Edit = 2, 8, 2, []llama.Type{llama.Q4_0}, edit
	return synthtest.Model(t, spec)
}

func (d damage) write(t *testing.T) string {
	return sweptModel(t, d.model, func(keys []gguf.Key) []gguf.Key {
		keys = slices.DeleteFunc(keys, func(k gguf.Key) bool { return k.Name == d.key })
		if d.value == nil {
			return keys
		}
		return append(keys, gguf.Key{Name: d.key, Value: d.value})
	})
}

// optionalKeys returns keys that llama.cpp reads and the small models lack, each with a value of its type.
func optionalKeys(arch synth.Architecture) map[string]any {
	keys := map[string]any{"general.alignment": uint32(32), "general.file_type": uint32(7), "split.count": uint16(1), "tokenizer.ggml.suppress_tokens": []int32{7}}
	for _, group := range []struct {
		prefix, names string
		value         any
	}{
		{string(arch), `expert_count expert_used_count expert_group_count expert_group_used_count expert_gating_func nextn_predict_layers
			attention.key_length attention.value_length attention.sliding_window rope.dimension_count rope.scaling.original_context_length pooling_type`, uint32(2)},
		{string(arch), "rope.freq_base rope.scaling.factor", float32(1)},
		{string(arch), "attention.causal", true},
		{"tokenizer.ggml", "bos_token_id eot_token_id unknown_token_id padding_token_id", uint32(1)},
		{"tokenizer.ggml", "add_bos_token add_eos_token", false},
	} {
		for name := range strings.FieldsSeq(group.names) {
			keys[group.prefix+"."+name] = group.value
		}
	}
	return keys
}

// wrongValues returns what a value may be replaced with, by name.
func wrongValues(value any) map[string]any {
	wrong := map[string]any{"text": "x"}
	switch v := value.(type) {
	case uint32:
		wrong = map[string]any{"text": "x", "zero": uint32(0), "odd": v + 1, "large": uint32(1 << 24), "negative": uint32(1 << 31), "huge": uint32(math.MaxUint32)}
	case float32:
		wrong = map[string]any{"text": "x", "zero": float32(0), "negative": float32(-1), "huge": float32(math.MaxFloat32), "nan": float32(math.NaN())}
	case uint16:
		wrong["zero"], wrong["huge"] = uint16(0), uint16(math.MaxUint16)
	case bool:
		wrong["flipped"] = !v
	case string:
		wrong = map[string]any{"number": uint32(1), "list": []string{v}, "empty": "", "other": "bert", "huge": strings.Repeat("x", 1<<20)}
	case []int32:
		wrong["zero"], wrong["huge"], wrong["negative"] = make([]int32, len(v)), slices.Repeat([]int32{math.MaxInt32}, len(v)), slices.Repeat([]int32{-1}, len(v))
		wrong["bytes"] = slices.Repeat([]int32{gguf.TokenByte}, len(v))
	case []float32:
		wrong["nan"] = slices.Repeat([]float32{float32(math.NaN())}, len(v))
	case []string:
		wrong["blank"], wrong["alike"] = make([]string, len(v)), slices.Repeat([]string{"x"}, len(v))
		if i := slices.Index(v, "<0xE2>"); i >= 0 {
			wrong["byteless"] = slices.Replace(slices.Clone(v), i, i+1, "<0x100>")
		}
	}
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice {
		wrong["empty"], wrong["short"], wrong["booleans"] = list.Slice(0, 0).Interface(), list.Slice(0, list.Len()/2).Interface(), make([]bool, list.Len())
	}
	return wrong
}

func damages(t *testing.T) (all []damage) {
	for model, spec := range sweptModels {
		keys := optionalKeys(spec.Architecture)
		sweptModel(t, model, func(own []gguf.Key) []gguf.Key {
			for _, k := range own {
				keys[k.Name], all = k.Value, append(all, damage{model, k.Name, "missing", nil})
			}
			return own
		})
		for key, value := range keys {
			for how, wrong := range wrongValues(value) {
				all = append(all, damage{model, key, how, wrong})
			}
		}
	}
	slices.SortFunc(all, func(a, b damage) int { return cmp.Compare(a.String(), b.String()) })
	// The other keys mean the same in every architecture, and these two models have the two kinds of tokenizer.
	return slices.DeleteFunc(all, func(d damage) bool {
		return d.model != "attention" && d.model != "gpt-oss" && !strings.HasPrefix(d.key, string(sweptModels[d.model].Architecture))
	})
}

// fatalDamages holds one of each way in which a header can end or hang a process, and what the error must say.
var fatalDamages = map[string]string{
	"attention/qwen3moe.expert_used_count/missing":          "n_expert_used",   // in the load
	"hybrid/lfm2moe.expert_gating_func/zero":                "llama-graph.cpp", // in building a graph
	"dense/llama.attention.layer_norm_rms_epsilon/negative": "eps >= 0",        // in computing
	"grouped/glm4moe.rope.dimension_count/zero":             "had not finished",
	"attention/tokenizer.ggml.tokens/alike":                 "token_to_id",
	"attention/tokenizer.ggml.tokens/byteless":              "cannot load", // an exception, on reading a rare character
	"gpt-oss/gpt-oss.attention.sliding_window/huge":         "sliding_window",
	"dense/llama.context_length/huge":                       "context_length",
}

func TestDamagedHeaderAnswersOrIsRefused(t *testing.T) {
	const sample = 40
	all, found := damages(t), 0
	places := rand.New(rand.NewPCG(1, 2)).Perm(len(all))
	for i, d := range all {
		words, fatal := fatalDamages[d.String()]
		if fatal {
			found++
		} else if places[i] >= sample && !*wholeSweep {
			continue
		}
		t.Run(d.String(), func(t *testing.T) {
			t.Parallel()
			path := d.write(t)
			c := greedy(t, path, "--no-state", "-n", "3", "Any € will do")
			must(t, c.Start())
			defer time.AfterFunc(5*time.Minute, func() { _ = c.Process.Kill() }).Stop()
			err := c.Wait()
			if err == nil && !fatal {
				return
			}
			log := c.log.String()
			named := strings.Contains(log, path)
			if t.Logf("%v: %.500s", err, log); c.ProcessState.ExitCode() != 1 || !named || !strings.Contains(log, words) {
				t.Errorf("want an error that names the file and says %q", words)
			}
		})
	}
	if found != len(fatalDamages) {
		t.Errorf("only %d of %v were tried", found, slices.Sorted(maps.Keys(fatalDamages)))
	}
}
