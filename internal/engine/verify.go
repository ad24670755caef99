package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// Verify runs a made-up prompt and some greedy tokens through stock llama.cpp
// and then through a streaming engine, and compares every logit of every token.
// With no cache size in config it uses a small one, so that slots are reused.
func Verify(ctx context.Context, path string, config Config, prompt, generate int) (base.Verdict, error) {
	const most = 4096 // every token's logits are kept
	if prompt < 1 || generate < 0 || prompt > most || generate > most-prompt {
		return base.Verdict{}, fmt.Errorf("verifying takes a prompt of at least 1 token, and at most %d tokens in all", most)
	}
	if config.Stock {
		return base.Verdict{}, errors.New("verifying compares streaming with stock llama.cpp, so streaming cannot be off")
	}
	if config.Lossy.NeedsCache() {
		return base.Verdict{}, errors.New("stock llama.cpp has no routing that depends on a cache to compare with: use bigmoe quality")
	}
	config.AllLogits, config.Poison, config.Context, config.Expect = true, true, prompt+generate, prompt+generate
	if config.Batch == 0 {
		config.Batch = min(prompt, 512)
	}
	stock := Config{AllLogits: true, Lossy: config.Lossy}
	stock.Stock, stock.Context, stock.Expect, stock.Batch, stock.Threads = true, config.Context, config.Expect, config.Batch, config.Threads
	e, err := Open(ctx, path, stock)
	if err != nil {
		return base.Verdict{}, err
	}
	config.Threads = e.plan.Threads // ggml splits long attention by thread, which shows in the bits
	want, err := e.record(ctx, madeUpPrompt(prompt, e.model.Vocab.Size()), generate)
	if e.Close(); err != nil {
		return base.Verdict{}, err
	}
	if config.Progress = nil; config.Cache == 0 {
		config.beforeLoad = func(e *Engine) { e.plan.Cache = min(e.plan.Cache, e.facts.FullCache/8, 512<<20) }
	}
	if e, err = Open(ctx, path, config); err != nil {
		return base.Verdict{}, err
	}
	defer e.Close()
	return e.compare(ctx, want)
}

func madeUpPrompt(n, vocab int) []llama.Token {
	random, tokens := rand.New(rand.NewPCG(1, 2)), make([]llama.Token, n)
	for i := range tokens {
		tokens[i] = llama.Token(random.IntN(vocab))
	}
	return tokens
}

// A transcript is the batches that an engine was given, and each token's logits.
type transcript struct {
	batches [][]llama.Token
	logits  [][]float32
}

// record decodes a prompt and then greedy tokens.
func (e *Engine) record(ctx context.Context, prompt []llama.Token, generate int) (transcript, error) {
	t := transcript{batches: slices.Collect(slices.Chunk(prompt, e.plan.Batch))}
	for i := 0; i < len(t.batches); i++ {
		batch := t.batches[i]
		if _, err := e.Decode(ctx, batch, len(batch)); err != nil {
			return t, err
		}
		for token := range batch {
			t.logits = append(t.logits, slices.Clone(e.Logits(token)))
		}
		last := t.logits[len(t.logits)-1]
		best := slices.Index(last, slices.Max(last))
		if best < 0 { // NaN has the same bits however it came about, so equality would prove nothing
			return t, fmt.Errorf("stock llama.cpp's logits for %s are not numbers: the file is probably damaged", e.file.Shards[0])
		}
		if i == len(t.batches)-1 && len(t.logits) < len(prompt)+generate {
			t.batches = append(t.batches, []llama.Token{llama.Token(best)})
		}
	}
	return t, nil
}

// compare decodes the same batches.
func (e *Engine) compare(ctx context.Context, want transcript) (base.Verdict, error) {
	v, position := base.Verdict{CacheBytes: int64(len(e.cache.Memory()))}, 0
	for _, batch := range want.batches {
		if _, err := e.Decode(ctx, batch, len(batch)); err != nil {
			return v, err
		}
		for token := range batch {
			if v.Different == 0 {
				v.FirstPosition = position
			}
			for i, logit := range e.Logits(token) {
				v.Logits++
				if math.Float32bits(logit) != math.Float32bits(want.logits[position][i]) {
					v.Different++
				}
			}
			position++
		}
	}
	v.StreamedBytes = e.cache.Stats().ReadBytes
	return v, nil
}
