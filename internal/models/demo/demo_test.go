package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/gguf/modelfile"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
	"github.com/bigmoe/bigmoe/internal/models/hub/hubtest"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

const weightsName = "model.safetensors"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// trained returns the converted file, and fails on a fallback.
func (h *fakeHub) trained(t *testing.T, dir string) (path string, content []byte) {
	t.Helper()
	result, err := h.model(t.Context(), dir, nil)
	check(t, errors.Join(err, result.Why))
	if !result.Trained {
		t.Fatalf("got %+v", result)
	}
	content, err = os.ReadFile(result.Path)
	check(t, err)
	return result.Path, content
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(dir, "demo"))
	check(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if !slices.Equal(names, want) {
		t.Errorf("the cache holds %v, want %v", names, want)
	}
}

func TestConversion(t *testing.T) {
	h := newHub(t, nil)
	path, content := h.trained(t, t.TempDir())
	m, err := modelfile.Open(path)
	check(t, err)

	same := func(row int) int { return row }
	rotary := func(row int) int {
		head, i := row/tinyHeadWidth, row%tinyHeadWidth
		return head*tinyHeadWidth + i%2*tinyHeadWidth/2 + i/2
	}
	gate := func(row int) int { return row + row/tinyExpertWidth*tinyExpertWidth }
	for _, c := range []struct {
		name, source string
		kind         llama.Type
		sourceRow    func(int) int
	}{
		{"token_embd", "embed_tokens", llama.Q8_0, same},
		{"output_norm", "norm", llama.F32, same},
		{"blk.1.attn_norm", "layers.1.input_layernorm", llama.F32, same},
		{"blk.1.attn_q", "layers.1.self_attn.q_proj", llama.Q8_0, rotary},
		{"blk.1.attn_k", "layers.1.self_attn.k_proj", llama.Q8_0, rotary},
		{"blk.1.attn_v", "layers.1.self_attn.v_proj", llama.Q8_0, same},
		{"blk.1.attn_output", "layers.1.self_attn.o_proj", llama.Q8_0, same},
		{"blk.1.ffn_norm", "layers.1.post_attention_layernorm", llama.F32, same},
		{"blk.1.ffn_gate_inp", "layers.1.block_sparse_moe.router.layer", llama.F32, same},
		{"blk.1.ffn_gate_exps", "layers.1.block_sparse_moe.input_linear", llama.Q8_0, gate},
		{"blk.0.ffn_up_exps", "layers.0.block_sparse_moe.input_linear", llama.Q8_0, func(row int) int { return gate(row) + tinyExpertWidth }},
		{"blk.1.ffn_up_exps", "layers.1.block_sparse_moe.input_linear", llama.Q8_0, func(row int) int { return gate(row) + tinyExpertWidth }},
		{"blk.1.ffn_down_exps", "layers.1.block_sparse_moe.output_linear", llama.Q8_0, same},
	} {
		tensor := m.Tensors[c.name+".weight"]
		cols := int(tensor.Shape[0])
		var want []byte
		for row := range int(tensor.Shape[1] * tensor.Shape[2]) {
			want = append(want, c.kind.Quantize(h.tensors[c.source][c.sourceRow(row)*cols:][:cols], cols)...)
		}
		if len(want) == 0 || !bytes.Equal(content[tensor.Offset:][:tensor.Size], want) {
			t.Errorf("%s does not hold the rows of %s", c.name, c.source)
		}
	}
	for key, want := range map[string]float64{"attention.scale": 0.125, "embedding_scale": 12, "residual_scale": 0.25, "logit_scale": 6, "rope.freq_base": 5000} {
		if got := m.Values["granitemoe."+key]; got != want {
			t.Errorf("%s is %v, want %v", key, got, want)
		}
	}

	model, err := llama.LoadStock(m.Shards, nil)
	check(t, err)
	defer model.Close()
	tokens := model.Vocab.Tokenize(nil, "ab ab b")
	if specials := model.Vocab.Specials(); len(specials) != 2 || specials[1].Text != "<|role|>" || !specials[1].Control {
		t.Errorf("special tokens %+v", specials)
	}
	if !slices.Equal(tokens, []llama.Token{5, 6, 3, 2}) || !model.Vocab.Ends(0) || model.ChatTemplate() != "{{ messages }}" {
		t.Errorf("tokens %v, template %q", tokens, model.ChatTemplate())
	}
	ctx, err := model.NewContext(llama.ContextParams{Length: 256, Batch: 32, Threads: 1})
	check(t, err)
	defer ctx.Close()
	check(t, ctx.Decode(tokens, 1))
	if spread := float64(slices.Max(ctx.Logits(-1)) - slices.Min(ctx.Logits(-1))); !(spread > 0) || math.IsInf(spread, 0) {
		t.Errorf("logits %v", ctx.Logits(-1))
	}
}

func TestCacheIsReusedAndMended(t *testing.T) {
	h, dir := newHub(t, nil), t.TempDir()
	path, want := h.trained(t, dir)
	requests := h.requests.Load()
	if h.trained(t, dir); h.requests.Load() != requests {
		t.Error("a cached model was downloaded again")
	}
	check(t, os.Truncate(path, int64(len(want)/2)))
	check(t, os.WriteFile(path+".KILLED.partial", []byte("x"), 0o644))
	if _, got := h.trained(t, dir); !bytes.Equal(got, want) {
		t.Error("a truncated model was not replaced")
	}
	wantFiles(t, dir, "lock", "tiny-0123456-Q8_0-v1.gguf")
}

func TestCutDownloadsResume(t *testing.T) {
	_, want := newHub(t, nil).trained(t, t.TempDir())
	cut := func(w http.ResponseWriter, r *http.Request, _ string, content []byte) bool {
		hubtest.SendPart(w, content, hubtest.RangeStart(r), 1001)
		return true
	}
	if _, got := newHub(t, cut).trained(t, t.TempDir()); !bytes.Equal(got, want) {
		t.Error("the result differs from that of a clean download")
	}
}

func TestFallsBackAndTriesAgain(t *testing.T) {
	status := func(code int) fault {
		return func(w http.ResponseWriter, _ *http.Request, _ string, _ []byte) bool {
			w.WriteHeader(code)
			return true
		}
	}
	flip := func(at func(size int) int) fault {
		return func(w http.ResponseWriter, _ *http.Request, name string, content []byte) bool {
			if name == weightsName {
				content = slices.Clone(content)
				content[at(len(content))] ^= 1
			}
			_, _ = w.Write(content)
			return true
		}
	}
	for _, c := range []struct {
		why       string
		misbehave fault
	}{
		{"403", status(http.StatusForbidden)},
		{"404", status(http.StatusNotFound)},
		{"hash", flip(func(size int) int { return size / 2 })},
		{"hash", flip(func(size int) int { return size - 1 })},
		{"safetensors file", flip(func(int) int { return 6 })},
		{"safetensors file", flip(func(int) int { return 8 })},
		{"hash", func(w http.ResponseWriter, _ *http.Request, _ string, _ []byte) bool {
			_, _ = fmt.Fprint(w, strings.Repeat("<p>Sign in to this network</p>", 100))
			return true
		}},
	} {
		t.Run(c.why, func(t *testing.T) {
			dir := t.TempDir()
			result, err := newHub(t, c.misbehave).model(t.Context(), dir, nil)
			check(t, err)
			if result.Trained || result.Why == nil || !strings.Contains(result.Why.Error(), c.why) {
				t.Fatalf("got %+v", result)
			}
			_, err = modelfile.Open(result.Path)
			check(t, err)
			wantFiles(t, dir, "lock", "synthetic-v1.gguf")
			newHub(t, nil).trained(t, dir)
		})
	}
}

func TestUnreachableHub(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	hubtest.Point(t, server.URL)
	dir := t.TempDir()
	for range 2 {
		result, err := Model(t.Context(), dir, nil)
		check(t, err)
		if result.Trained || !strings.Contains(fmt.Sprint(result.Why), server.URL+"/ibm-granite/") {
			t.Fatalf("got %+v", result)
		}
	}
}

func TestCancellingIsAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	h := newHub(t, func(w http.ResponseWriter, r *http.Request, name string, content []byte) bool {
		if name == weightsName {
			hubtest.SendPart(w, content, 0, 30001)
			<-r.Context().Done()
		}
		return name == weightsName
	})
	dir := t.TempDir()
	_, err := h.model(ctx, dir, func(_ string, done, _ int64) {
		if done == 30001 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	wantFiles(t, dir, "lock")
}

func TestSecondDownloadWaits(t *testing.T) {
	h, dir := newHub(t, nil), t.TempDir()
	waiting, second := make(chan struct{}), make(chan error)
	started := false
	_, err := h.model(t.Context(), dir, func(string, int64, int64) {
		if !started {
			started = true
			go func() {
				result, err := h.model(t.Context(), dir, func(string, int64, int64) { close(waiting) })
				second <- errors.Join(err, result.Why)
			}()
			<-waiting
		}
	})
	check(t, errors.Join(err, <-second))
	if n := int(h.requests.Load()); n != len(h.files) {
		t.Errorf("%d requests for %d files", n, len(h.files))
	}
}
