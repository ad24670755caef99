package synth

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/bigmoe/bigmoe/internal/gguf"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// Yardstick is a model with the shape, quantisation mix and routing statistics of Qwen3-30B-A3B
// Q4_K_M, so that an engine reads and computes as much for a token as it would for the real one.
// The zero value is the whole 18.6 GB: 48 layers, 128 experts, seed 1.
type Yardstick struct {
	Layers, Experts int
	Seed            uint64
}

const (
	yardWidth, yardExpertWidth, yardVocab = 2048, 768, 151936
	yardHeads, yardKVHeads, yardHeadWidth = 32, 4, 128
	yardUsed                              = 8

	maxLayers, maxExperts = 512, 512 // llama.cpp aborts on models much larger
)

// WriteYardstick writes y to a new file, as gguf.Write does.
func WriteYardstick(ctx context.Context, path string, y Yardstick, progress func(done, total int64)) error {
	if y.Layers < 0 || y.Layers > maxLayers || y.Experts != 0 && (y.Experts < yardUsed || y.Experts > maxExperts) {
		return fmt.Errorf("a yardstick has 1 to %d layers and %d to %d experts", maxLayers, yardUsed, maxExperts)
	}
	_, err := gguf.Write(ctx, path, y.file(), progress)
	return err
}

func (y Yardstick) file() gguf.File {
	y.Layers, y.Experts, y.Seed = cmp.Or(y.Layers, 48), cmp.Or(y.Experts, 128), cmp.Or(y.Seed, 1)
	return gguf.File{Tensors: y.tensors(), Metadata: append([]gguf.Key{
		{Name: "general.architecture", Value: "qwen3moe"},
		{Name: "general.name", Value: "yardstick (random weights)"},
		{Name: "qwen3moe.block_count", Value: uint32(y.Layers)},
		{Name: "qwen3moe.context_length", Value: uint32(40960)},
		{Name: "qwen3moe.embedding_length", Value: uint32(yardWidth)},
		{Name: "qwen3moe.feed_forward_length", Value: uint32(6144)},
		{Name: "qwen3moe.attention.head_count", Value: uint32(yardHeads)},
		{Name: "qwen3moe.attention.head_count_kv", Value: uint32(yardKVHeads)},
		{Name: "qwen3moe.attention.key_length", Value: uint32(yardHeadWidth)},
		{Name: "qwen3moe.attention.value_length", Value: uint32(yardHeadWidth)},
		{Name: "qwen3moe.attention.layer_norm_rms_epsilon", Value: float32(1e-6)},
		{Name: "qwen3moe.rope.freq_base", Value: float32(1e6)},
		{Name: "qwen3moe.expert_count", Value: uint32(y.Experts)},
		{Name: "qwen3moe.expert_used_count", Value: uint32(yardUsed)},
		{Name: "qwen3moe.expert_feed_forward_length", Value: uint32(yardExpertWidth)},
	}, tokenizer(yardVocab, nil, func(token int) string { return "w" + strconv.Itoa(token) })...)}
}

func (y Yardstick) tensors() []gguf.Tensor {
	// Tuned until cache hits and lookahead matched the real model's.
	const (
		skew           = 1.5  // the spread of experts' popularity, relative to a token's noise
		expertDrift    = 0.15 // how far a block's experts move the residual stream
		attentionDrift = 0.17 // and its attention
		sharedMean     = 0.2  // of every token's embedding
	)
	const qWidth, kvWidth = yardHeads * yardHeadWidth, yardKVHeads * yardHeadWidth
	w, unit := newWeights(y.Seed), 1/math.Sqrt(yardWidth)
	tensors := []gguf.Tensor{
		w.q6k(0, unit).tensor("output.weight", yardWidth, yardVocab),
		ones.tensor("output_norm.weight", yardWidth),
		w.q4k(sharedMean, 1).tensor("token_embd.weight", yardWidth, yardVocab),
	}
	for l := range y.Layers {
		wide := w.q4k // Q4_K_M spends more bits on the outer blocks and on every third one between
		if edge := y.Layers / 8; l < edge || l >= 7*edge || (l-edge)%3 == 2 {
			wide = w.q6k
		}
		name := func(s string) string { return fmt.Sprintf("blk.%d.%s.weight", l, s) }
		tensors = append(tensors,
			w.q4k(0, unit).tensor(name("attn_k"), yardWidth, kvWidth),
			ones.tensor(name("attn_k_norm"), yardHeadWidth),
			ones.tensor(name("attn_norm"), yardWidth),
			w.q4k(0, attentionDrift/math.Sqrt(qWidth)).tensor(name("attn_output"), qWidth, yardWidth),
			w.q4k(0, unit).tensor(name("attn_q"), yardWidth, qWidth),
			ones.tensor(name("attn_q_norm"), yardHeadWidth),
			wide(0, unit).tensor(name("attn_v"), yardWidth, kvWidth),
			wide(0, expertDrift*4.5/math.Sqrt(yardExpertWidth)).tensor(name("ffn_down_exps"), yardExpertWidth, yardWidth, y.Experts),
			w.q4k(0, unit).tensor(name("ffn_gate_exps"), yardWidth, yardExpertWidth, y.Experts),
			w.popularRouter(0.7*skew/sharedMean).tensor(name("ffn_gate_inp"), yardWidth, y.Experts),
			ones.tensor(name("ffn_norm"), yardWidth),
			w.q4k(0, unit).tensor(name("ffn_up_exps"), yardWidth, yardExpertWidth, y.Experts))
	}
	return tensors
}

// blocks makes a tensor's bytes directly, far faster than a quantiser could.
type blocks struct {
	t      llama.Type
	length int // in weights
	fill   func(block []byte)
}

func (b blocks) tensor(name string, shape ...int) gguf.Tensor {
	t := gguf.Tensor{Name: name, Type: b.t, Shape: shape}
	t.Fill = func(w io.Writer) error {
		size := b.t.RowBytes(b.length)
		batch := make([]byte, (1<<20)/size*size+size)
		for left := t.Size(); left > 0; left -= int64(len(batch)) {
			batch = batch[:min(left, int64(len(batch)))]
			for at := 0; at < len(batch); at += size {
				b.fill(batch[at : at+size])
			}
			if _, err := w.Write(batch); err != nil {
				return err
			}
		}
		return nil
	}
	return t
}

var ones = blocks{llama.F32, 1, func(b []byte) { le.PutUint32(b, math.Float32bits(1)) }}

// q4k draws uniform weights with the given mean and standard deviation.
func (w *weights) q4k(mean, std float64) blocks {
	d := std / (2 * 4.61)
	scale, offset := half(d), half((15*d-mean)/2)
	return blocks{llama.Q4_K, 256, func(b []byte) {
		le.PutUint16(b, scale)
		le.PutUint16(b[2:], offset)
		copy(b[4:], "\x02\x02\x02\x02\x02\x02\x02\x02\x22\x22\x22\x22") // every sub-scale and sub-minimum is 2
		w.noise(b[16:])
	}}
}

// q6k is like q4k, but the type has no offset, so the mean is always 0.
func (w *weights) q6k(_, std float64) blocks {
	scale := half(std / 18.5)
	return blocks{llama.Q6_K, 256, func(b []byte) {
		w.noise(b[:192])
		copy(b[192:], "\x01\xff\x01\xff\x01\xff\x01\xff\x01\xff\x01\xff\x01\xff\x01\xff") // sub-scales of 1 and -1
		le.PutUint16(b[208:], scale)
	}}
}

// popularRouter gives each expert a lasting popularity: its row leans along the all-ones
// direction, which every token's embedding shares.
func (w *weights) popularRouter(lean float64) blocks {
	return blocks{llama.F32, yardWidth, func(b []byte) {
		popularity := w.rng.NormFloat64() * lean / yardWidth
		for i := range yardWidth {
			le.PutUint32(b[4*i:], math.Float32bits(float32(popularity+0.7*w.rng.NormFloat64()/math.Sqrt(yardWidth))))
		}
	}}
}
