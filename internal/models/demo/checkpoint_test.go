package demo

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe/internal/models/hub/hubtest"
)

const tinyWidth, tinyExpertWidth, tinyExperts, tinyHeadWidth, tinyVocab = 64, 32, 4, 16, 8

// fakeHub serves a tiny made-up checkpoint on the loopback interface.
type fakeHub struct {
	checkpoint
	files    map[string][]byte
	tensors  map[string][]float32
	requests atomic.Int32
}

// A fault may answer a request in place of the hub, and reports whether it did.
type fault func(w http.ResponseWriter, r *http.Request, name string, content []byte) bool

func newHub(t *testing.T, misbehave fault) *fakeHub {
	h := &fakeHub{files: map[string][]byte{}, tensors: map[string][]float32{}}
	pin := func(name string, content []byte) pinnedFile {
		h.files[name] = content
		return pinnedFile{name, int64(len(content)), fmt.Sprintf("%x", sha256.Sum256(content))}
	}
	h.checkpoint = checkpoint{
		name: "Tiny", repository: "tests/tiny", commit: "0123456789",
		config: pin("config.json", []byte(`{"num_hidden_layers": 2, "max_position_embeddings": 512, "hidden_size": 64,
			"intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2, "num_local_experts": 4,
			"num_experts_per_tok": 2, "vocab_size": 8, "bos_token_id": 0, "eos_token_id": 0, "rms_norm_eps": 1e-6, "rope_theta": 5000,
			"attention_multiplier": 0.125, "embedding_multiplier": 12, "residual_multiplier": 0.25, "logits_scaling": 6}`)),
		tokenizer: pin("tokenizer.json", []byte(`{"added_tokens": [{"id": 0, "content": "<|end_of_text|>"}, {"id": 7, "content": "<|role|>"}],
			"model": {"vocab": {"<|end_of_text|>": 0, "a": 1, "b": 2, "Ġ": 3, "Ċ": 4, "ab": 5, "Ġab": 6}, "merges": [["a", "b"], ["Ġ", "ab"]]}}`)),
		tokenizerConfig: pin("tokenizer_config.json", []byte(`{"add_bos_token": false, "chat_template": "{{ messages }}"}`)),
		weights:         pin("model.safetensors", h.safetensors(t)),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.requests.Add(1)
		name := strings.TrimPrefix(r.URL.Path, "/tests/tiny/resolve/0123456789/")
		if content, ok := h.files[name]; !ok {
			http.NotFound(w, r)
		} else if misbehave == nil || !misbehave(w, r, name, content) {
			http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
		}
	}))
	t.Cleanup(server.Close)
	hubtest.Point(t, server.URL+"/")
	return h
}

func (h *fakeHub) safetensors(t *testing.T) []byte {
	shapes := map[string][]int{"embed_tokens": {tinyVocab, tinyWidth}, "norm": {tinyWidth}}
	for l := range 2 {
		for name, shape := range map[string][]int{
			"input_layernorm": {tinyWidth}, "post_attention_layernorm": {tinyWidth},
			"self_attn.q_proj": {tinyWidth, tinyWidth}, "self_attn.k_proj": {2 * tinyHeadWidth, tinyWidth},
			"self_attn.o_proj": {tinyWidth, tinyWidth}, "self_attn.v_proj": {2 * tinyHeadWidth, tinyWidth},
			"block_sparse_moe.router.layer":  {tinyExperts, tinyWidth},
			"block_sparse_moe.input_linear":  {tinyExperts, 2 * tinyExpertWidth, tinyWidth},
			"block_sparse_moe.output_linear": {tinyExperts, tinyWidth, tinyExpertWidth},
		} {
			shapes[fmt.Sprintf("layers.%d.%s", l, name)] = shape
		}
	}
	rng := rand.New(rand.NewPCG(1, 2))
	header := map[string]any{"__metadata__": map[string]string{"format": "pt"}}
	names := slices.Sorted(maps.Keys(shapes))
	rng.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	var data []byte
	for _, name := range names {
		start, n := len(data), 1
		for _, length := range shapes[name] {
			n *= length
		}
		for range n {
			bits := math.Float32bits(float32(rng.NormFloat64()/8)) >> 16
			data = binary.LittleEndian.AppendUint16(data, uint16(bits))
			h.tensors[name] = append(h.tensors[name], math.Float32frombits(bits<<16))
		}
		header["model."+name+".weight"] = map[string]any{"dtype": "BF16", "shape": shapes[name], "data_offsets": []int{start, len(data)}}
	}
	text, err := json.Marshal(header)
	check(t, err)
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, data)
}
