package quality

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"math"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/chat/prompt"
	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/engine/plan"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// Sample is the built-in text: short pieces of prose, code and data.
//
//go:embed sample.txt
var Sample string

// The limits of the tokens that are scored.
const (
	DefaultTokens = 512
	MinTokens     = 32 // fewer give no interval worth the name
	MaxTokens     = 1 << 16

	// A context's first tokens count as its prompt. Every later token attends to
	// them, and in use they are never routed by the cache.
	opening = 8

	defaultWindow = 2048
	maxSpill      = 4 << 30
)

// Divergence is how far the lossy run's predictions are from the lossless run's.
type Divergence struct {
	PerplexityRatio Estimate `json:"perplexity_ratio"`
	KL              Estimate `json:"kl_nats"`
	Agreement       Estimate `json:"top1_agreement"`
}

// Text scores at most limit tokens from the start of text. llama.cpp must be loaded.
func Text(ctx context.Context, path string, options bigmoe.Options, text string, limit int, progress Progress) (*Report, error) {
	if limit < MinTokens || limit > MaxTokens {
		return nil, fmt.Errorf("the number of tokens to score must be between %d and %d, not %d", MinTokens, MaxTokens, limit)
	}
	s := &scorer{path: path, text: text, limit: limit, progress: progress}
	defer func() { s.spill.close() }()
	r, err := bothRuns(path, options, func(o bigmoe.Options) (*Run, error) { return s.run(ctx, o) })
	if err != nil {
		return nil, err
	}
	if r.Tokens = len(s.tokens) - 1; r.Lossy != nil {
		r.Divergence = &Divergence{mean(s.excess).exp(), mean(s.kl), mean(s.agreed)}
		if r.Lossy.lossy.DropInPrefill {
			r.note("a text is scored as generated tokens, so dropping in the prompt plays no part; GSM8K measures it")
		}
	}
	return r, nil
}

type scorer struct {
	path, text string
	limit      int
	progress   Progress

	tokens    []llama.Token
	bos       llama.Token
	wantsBOS  bool
	first     *base.Plan // the first run's, which the second repeats
	quantised bool       // the first run's context
	spill     *spill     // the lossy run's logits
	// For each token: the lossy run's extra loss, its divergence, and 1 if both runs' first choices agree.
	excess, kl, agreed []float64
}

func (s *scorer) run(ctx context.Context, o bigmoe.Options) (*Run, error) {
	e, err := s.open(ctx, o)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	info := bigmoe.Info(e.Info())
	if s.first == nil && !info.Lossless {
		s.quantised = info.Lossy.QuantisesContext()
		if s.spill, err = newSpill(info.VocabularySize); err != nil {
			return nil, err
		}
	}
	s.first = cmp.Or(s.first, &info.Plan)
	run := newRun(info)
	var losses []float64
	decode, err := s.feed(ctx, e, func(logits []float32, next llama.Token) error {
		loss := llama.LogTotal(logits) - float64(logits[next])
		if math.IsNaN(loss) || math.IsInf(loss, 0) {
			return fmt.Errorf("%s gives no probability for token %d of the text: the model's file may be damaged", s.path, len(losses)+1)
		}
		losses = append(losses, loss)
		switch {
		case run.lossy != bigmoe.Lossy{}:
			return s.spill.write(logits)
		case s.spill != nil:
			return s.compare(logits, next, loss)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	run.Perplexity = new(mean(losses).exp())
	run.account(decode)
	return run, nil
}

// open refuses what it can before any weight is read.
func (s *scorer) open(ctx context.Context, o bigmoe.Options) (*engine.Engine, error) {
	config := engine.ConfigOf(o)
	config.Outlined = func(model engine.Outline, r *plan.Request) error {
		s.bos, s.wantsBOS = model.Vocab.BOS()
		if err := s.tokenize(ctx, model); err != nil {
			return err
		}
		r.Context = cmp.Or(r.Context, min(len(s.tokens), defaultWindow, cmp.Or(model.TrainedContext, defaultWindow)))
		r.Expect = min(r.Context, len(s.tokens))
		if most := maxSpill / 4 / model.Vocab.Size(); model.Lossy != (bigmoe.Lossy{}) && len(s.tokens)-1 > most {
			return fmt.Errorf("the logits of %d tokens are past the limit of %s for a temporary file: score at most %d with this model", len(s.tokens)-1, size.Format(maxSpill), most)
		}
		return nil
	}
	config.Progress, config.Planned = nil, func(p *bigmoe.Plan) error {
		if s.first != nil {
			own := *p
			if *p = *s.first; s.quantised { // this run's context is larger, and must fit too
				p.State, p.Cache, p.CacheAtLimit = own.State, min(p.Cache, own.Cache), min(p.CacheAtLimit, own.CacheAtLimit)
			}
			return nil
		}
		for _, notice := range p.Notices {
			config.Notice("%s", notice)
		}
		return nil
	}
	return engine.Open(ctx, s.path, config)
}

func (s *scorer) tokenize(ctx context.Context, model engine.Outline) error {
	if s.tokens != nil {
		return nil
	}
	const longToken = 32 // bytes; the rest of a long text need not be tokenized
	p, err := prompt.NewBuilder(model.Path, model.Vocab, "", base.GoTemplate{}).Text(ctx, cmp.Or(s.text[:min(len(s.text), longToken*s.limit)], " "), s.limit+1)
	if err != nil {
		return err
	}
	if s.tokens = p.Tokens; len(s.tokens) <= MinTokens {
		return fmt.Errorf("the text is too short: it has %d tokens to score, and %d are needed", len(s.tokens)-1, MinTokens)
	}
	return nil
}

// feed decodes the text one token at a time, since a wide batch hides what routing by the cache loses.
// A full context is emptied, and the text goes on in it.
func (s *scorer) feed(ctx context.Context, e *engine.Engine, score func(logits []float32, next llama.Token) error) (total base.Step, err error) {
	// Loading some lossy options runs this token, so every run does, and none starts ahead.
	if _, err := e.Decode(ctx, []llama.Token{0}, 1); err != nil {
		return total, err
	}
	room, name := 0, task(e.Info().Lossy, "Scoring")
	for i, next := range s.tokens[1:] {
		s.progress(name, i, len(s.tokens)-1)
		if room == 0 {
			e.Clear()
			room = s.first.Context
			if s.wantsBOS && i > 0 {
				if _, err := e.Decode(ctx, []llama.Token{s.bos}, 1); err != nil {
					return total, err
				}
				room--
			}
		}
		var step base.Step
		var err error
		if s.first.Context-room < opening {
			step, err = e.Decode(ctx, s.tokens[i:i+1], 1)
		} else {
			step, err = e.Next(ctx, s.tokens[i])
		}
		if err == nil {
			err = score(e.Logits(-1), next)
		}
		if err != nil {
			return total, err
		}
		total.Add(step)
		room--
	}
	return total, nil
}

func (s *scorer) compare(lossless []float32, next llama.Token, loss float64) error {
	lossy, err := s.spill.read()
	if err != nil {
		return err
	}
	agreed := 0.0
	if likeliest(lossy) == likeliest(lossless) {
		agreed = 1
	}
	s.excess = append(s.excess, llama.LogTotal(lossy)-float64(lossy[next])-loss)
	s.kl, s.agreed = append(s.kl, divergence(lossless, lossy)), append(s.agreed, agreed)
	return nil
}
