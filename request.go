package bigmoe

import (
	"context"
	"errors"
	"fmt"

	"github.com/bigmoe/bigmoe/internal/chat"
	"github.com/bigmoe/bigmoe/internal/chat/grammar"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/plan"
	"github.com/bigmoe/bigmoe/internal/prompt"
)

func (r Request) structured() bool { return r.JSON || r.Schema != nil }

// Check returns an error if no model could serve the request's settings. Generate calls it too.
func (r Request) Check() error {
	switch {
	case len(r.Messages) > 0 && r.Prompt != "":
		return errors.New("a request has messages or a raw prompt, not both")
	case len(r.Tokens) > 0 && (len(r.Messages) > 0 || r.Prompt != ""):
		return errors.New("a request with tokens cannot also have messages or a raw prompt")
	case len(r.Messages) == 0 && len(r.Tools) > 0:
		return errors.New("tools need messages, not a raw prompt")
	case r.MaxTokens < 0:
		return fmt.Errorf("the most tokens to generate cannot be %d", r.MaxTokens)
	case r.structured() && (len(r.Tools) > 0 || r.IgnoreEnd):
		return errors.New("JSON output cannot be combined with tools or with ignoring the end")
	case r.Sampling != nil:
		return checkSampling(*r.Sampling)
	}
	return nil
}

func checkSampling(s Sampling) error {
	for _, field := range []struct {
		name             string
		value, low, high float64
	}{
		{"temperature", s.Temperature, 0, 100}, {"top-k", float64(s.TopK), 0, 1 << 30}, {"top-p", s.TopP, 0, 1}, {"min-p", s.MinP, 0, 1},
		{"the repeat penalty", s.RepeatPenalty, 0, 100}, {"the penalty window", float64(s.PenaltyWindow), 0, plan.MaxContext},
		{"the frequency penalty", s.FrequencyPenalty, -100, 100}, {"the presence penalty", s.PresencePenalty, -100, 100},
	} {
		if within := field.value >= field.low && field.value <= field.high; !within { // NaN is not
			return fmt.Errorf("%s must be between %.0f and %.0f, not %g", field.name, field.low, field.high, field.value)
		}
	}
	return nil
}

// prompt checks the request and returns its tokens, which leave room in a context of that length.
func (r Request) prompt(ctx context.Context, b *prompt.Builder, length int) (prompt.Prompt, error) {
	return r.promptStart(ctx, b, length, length)
}

// promptStart is prompt, but only counts the tokens past the first keep.
func (r Request) promptStart(ctx context.Context, b *prompt.Builder, length, keep int) (p prompt.Prompt, err error) {
	if err := r.Check(); err != nil {
		return p, &RequestError{Err: err}
	}
	switch {
	case len(r.Tokens) > 0:
		p, err = b.Exact(r.Tokens)
	case len(r.Messages) == 0:
		p, err = b.Text(ctx, r.Prompt, keep)
	default:
		p, err = b.Chat(ctx, chat.Request{Messages: r.Messages, Tools: r.Tools, Thinking: r.Thinking, ReasoningEffort: r.ReasoningEffort, Structured: r.structured()}, keep)
	}
	if _, broken := errors.AsType[*chat.TemplateError](err); broken {
		err = fmt.Errorf("%s: %w", b.Path, err)
	} else if err == nil && p.Length >= length {
		err = &RequestError{Err: &TooLongError{Tokens: p.Length, Context: length}}
	}
	return p, err
}

// sampler returns the request's sampler, which must be closed.
func (r Request) sampler(vocab *llama.Vocab, sampling Sampling, prompt []llama.Token) (*llama.Sampler, error) {
	if r.Sampling != nil {
		sampling = *r.Sampling
	}
	banned := vocab.Suppressed()
	for t := llama.Token(0); r.IgnoreEnd && int(t) < vocab.Size(); t++ {
		if vocab.Ends(t) {
			banned = append(banned, t)
		}
	}
	s := vocab.NewSampler(sampling, banned)
	for _, t := range prompt[max(0, len(prompt)-sampling.PenaltyWindow):] {
		s.Remember(t)
	}
	if !r.structured() {
		return s, nil
	}
	g, err := grammar.JSON(r.Schema)
	if err != nil {
		s.Close()
		return nil, &RequestError{Err: err}
	}
	s.SetFormat(vocab, g.NewMatcher())
	return s, nil
}
