package demo

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/bigmoe/bigmoe/internal/gguf"
	"github.com/bigmoe/bigmoe/internal/sys/fetch"
)

// config is config.json.
type config struct {
	Layers      int `json:"num_hidden_layers"`
	Context     int `json:"max_position_embeddings"`
	Width       int `json:"hidden_size"`
	ExpertWidth int `json:"intermediate_size"`
	Heads       int `json:"num_attention_heads"`
	KVHeads     int `json:"num_key_value_heads"`
	Experts     int `json:"num_local_experts"`
	Used        int `json:"num_experts_per_tok"`
	Vocab       int `json:"vocab_size"`
	BOS         int `json:"bos_token_id"`
	EOS         int `json:"eos_token_id"`

	Epsilon        float32 `json:"rms_norm_eps"`
	RopeBase       float32 `json:"rope_theta"`
	AttentionScale float32 `json:"attention_multiplier"`
	EmbeddingScale float32 `json:"embedding_multiplier"`
	ResidualScale  float32 `json:"residual_multiplier"`
	LogitScale     float32 `json:"logits_scaling"`
}

// tokenizer is tokenizer.json and tokenizer_config.json together.
type tokenizer struct {
	Model struct {
		Vocab  map[string]int
		Merges [][2]string
	}
	Controls []struct {
		ID      int
		Content string
	} `json:"added_tokens"`
	AddBOS   bool   `json:"add_bos_token"`
	Template string `json:"chat_template"`
}

// readJSON decodes a file only once its hash has been checked, so its contents can be trusted.
func readJSON(file *fetch.Reader, into any) error {
	defer file.Close()
	text, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func metadata(name string, c config, t tokenizer) []gguf.Key {
	pieces, kinds := make([]string, c.Vocab), slices.Repeat([]int32{gguf.TokenNormal}, c.Vocab)
	for piece, id := range t.Model.Vocab {
		pieces[id] = piece
	}
	for _, control := range t.Controls {
		pieces[control.ID], kinds[control.ID] = control.Content, gguf.TokenControl
	}
	merges := make([]string, len(t.Model.Merges))
	for i, pair := range t.Model.Merges {
		merges[i] = pair[0] + " " + pair[1]
	}
	return []gguf.Key{
		{Name: "general.architecture", Value: "granitemoe"},
		{Name: "general.name", Value: name},
		{Name: "general.file_type", Value: uint32(7)}, // mostly Q8_0
		{Name: "general.quantization_version", Value: uint32(2)},
		{Name: "granitemoe.block_count", Value: uint32(c.Layers)},
		{Name: "granitemoe.context_length", Value: uint32(c.Context)},
		{Name: "granitemoe.embedding_length", Value: uint32(c.Width)},
		{Name: "granitemoe.feed_forward_length", Value: uint32(c.ExpertWidth)},
		{Name: "granitemoe.expert_count", Value: uint32(c.Experts)},
		{Name: "granitemoe.expert_used_count", Value: uint32(c.Used)},
		{Name: "granitemoe.attention.head_count", Value: uint32(c.Heads)},
		{Name: "granitemoe.attention.head_count_kv", Value: uint32(c.KVHeads)},
		{Name: "granitemoe.attention.layer_norm_rms_epsilon", Value: c.Epsilon},
		{Name: "granitemoe.attention.scale", Value: c.AttentionScale},
		{Name: "granitemoe.rope.freq_base", Value: c.RopeBase},
		{Name: "granitemoe.embedding_scale", Value: c.EmbeddingScale},
		{Name: "granitemoe.residual_scale", Value: c.ResidualScale},
		{Name: "granitemoe.logit_scale", Value: c.LogitScale},
		{Name: "tokenizer.ggml.model", Value: "gpt2"},
		// tokenizer.json splits text as GPT-2 does. "refact", which some conversions name, differs on spaces before a digit.
		{Name: "tokenizer.ggml.pre", Value: "gpt-2"},
		{Name: "tokenizer.ggml.tokens", Value: pieces},
		{Name: "tokenizer.ggml.token_type", Value: kinds},
		{Name: "tokenizer.ggml.merges", Value: merges},
		{Name: "tokenizer.ggml.bos_token_id", Value: uint32(c.BOS)},
		{Name: "tokenizer.ggml.eos_token_id", Value: uint32(c.EOS)},
		{Name: "tokenizer.ggml.add_bos_token", Value: t.AddBOS},
		{Name: "tokenizer.chat_template", Value: t.Template},
	}
}
