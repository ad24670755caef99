package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat"
	"github.com/bigmoe/bigmoe/internal/chat/prompt"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// Generate answers a request. Its prompt is made at once, and it then waits for its turn.
func (s *Session) Generate(ctx context.Context, r base.Request) (base.Result, error) {
	g := generation{request: r}
	err := g.serve(ctx, s)
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, cause) {
		g.result.Finish = base.FinishCancelled
	} else if err != nil {
		g.result.Finish = base.FinishError
	}
	return g.result, err
}

// A generation is one request on its way.
type generation struct {
	request base.Request
	*loaded // the model that the prompt is for
	info    base.Info
	prompt  prompt.Prompt
	start   time.Time // of the request, less its wait
	result  base.Result

	reasoned int           // tokens
	forced   []llama.Token // that come next, whatever the model would say
}

func (g *generation) serve(ctx context.Context, s *Session) error {
	prepare := func(l *loaded) (err error) {
		g.loaded, g.info, g.start = l, s.info, time.Now()
		if g.prompt, err = l.prompts.build(ctx, g.request, g.info.Plan, g.info.Plan.Context); err != nil {
			return err
		}
		return g.checkReply(ctx)
	}
	var err error
	g.start = time.Now()
	s.mu.RLock()
	if s.loaded != nil && !s.loaded.engine.Changed() { // or else it is loaded again in the request's turn
		err = prepare(s.loaded)
	}
	if s.mu.RUnlock(); err != nil {
		return err
	}
	preparing := time.Since(g.start)
	leave, err := s.takeTurn(ctx, g.request.Client, g.request.OnWait)
	if err != nil {
		return err
	}
	defer leave()
	defer func() { s.idleSince, s.flushes = time.Now(), 0 }()
	if g.start = time.Now().Add(-preparing); s.loaded != g.loaded { // another file has another tokenizer
		if err := prepare(s.loaded); err != nil {
			return err
		}
	}
	return g.run(ctx)
}

func (g *generation) emit(e base.Event) {
	if g.request.OnEvent != nil {
		g.request.OnEvent(e)
	}
}

func (g *generation) run(ctx context.Context) error {
	sampler, err := g.newSampler(ctx)
	if err != nil {
		return err
	}
	defer sampler.Close()
	defer g.history.saveRows(false)
	g.engine.Trace(0, g.request.Trace)
	var s *scorer
	if g.request.Echo && g.request.Logprobs {
		s = &scorer{vocab: g.prompts.vocab, top: g.request.TopLogprobs}
		defer g.engine.NarrowOutputs()
	}
	if err := g.prefill(ctx, s); err != nil {
		return err
	} else if g.request.PromptOnly {
		g.result.Message.Role, g.result.Finish = "assistant", base.FinishMaxTokens
		return nil
	}

	parser := g.prompt.Parser(g.request.Stop)
	if err = g.decode(ctx, sampler, parser); g.result.Finish != base.FinishEnd {
		parser.CutShort()
	}
	g.emitDeltas(parser.Finish())
	for _, notice := range parser.Notices() {
		g.emit(base.Event{Notice: notice})
	}
	g.result.Message = parser.Message()
	if stop, stopped := parser.Stopped(); stopped {
		g.result.Finish, g.result.Stop = base.FinishStop, stop
	} else if g.result.Finish == base.FinishEnd && len(g.result.Message.ToolCalls) > 0 {
		g.result.Finish = base.FinishToolCalls
	}
	if g.result.Finish == base.FinishEnd || g.result.Finish == base.FinishToolCalls {
		g.result.Misses = g.prompt.Misses(g.request, g.result.Message)
	}
	for _, miss := range g.result.Misses {
		g.emit(base.Event{Notice: miss})
	}
	return err
}

func (g *generation) decode(ctx context.Context, sampler *llama.Sampler, parser *chat.Parser) error {
	result := &g.result
	var piece []byte
	var answering bool
	for {
		token, err := g.choose(ctx, sampler, parser)
		if err != nil {
			return fmt.Errorf("%s: %w", g.info.Path, err)
		}
		if elapsed := time.Since(g.start); len(result.Tokens) == 0 {
			result.Stats.FirstToken = base.Measured(elapsed)
		} else {
			result.Stats.Generating = elapsed - result.Stats.FirstToken.Value
		}
		result.Tokens = append(result.Tokens, token)
		if g.prompts.vocab.Ends(token) {
			result.Finish = base.FinishEnd
			return g.score(token, false)
		}
		piece = g.prompt.Piece(piece[:0], token)
		wasInAnswer := parser.InAnswer()
		deltas := parser.Feed(piece)
		wrote := slices.ContainsFunc(deltas, func(d base.Delta) bool { return d.Text != "" })
		dropped := len(bytes.Trim(piece, "\r\n")) == 0 || parser.AwaitsJSON() // if it comes before the answer
		answering = answering || wrote || wasInAnswer && !dropped && parser.InAnswer()
		err = g.score(token, wrote || answering && wasInAnswer && parser.InAnswer())
		if g.emitDeltas(deltas); err != nil {
			return err
		}
		switch _, stopped := parser.Stopped(); {
		case stopped:
			return nil
		case parser.Called(), parser.Ended():
			result.Finish = base.FinishEnd
			return nil
		case len(result.Tokens) == g.request.MaxTokens:
			if result.Finish = base.FinishMaxTokens; !g.request.ComputeLast {
				return nil
			}
		case g.history.len()+1 >= g.info.Plan.Context:
			result.Finish = base.FinishContext
			return nil
		}
		step, err := g.history.append(ctx, token)
		if err != nil {
			return err
		}
		if g.emitStep(step); result.Finish == base.FinishMaxTokens {
			return nil
		}
	}
}

// score reports the probability of the token that was just chosen, if that was asked for.
func (g *generation) score(token llama.Token, inAnswer bool) error {
	if !g.request.Logprobs {
		return nil
	}
	scored, err := g.prompts.vocab.Score(g.engine.Logits(-1), token, g.request.TopLogprobs)
	if err != nil {
		return fmt.Errorf("%s: %w", g.info.Path, err)
	}
	scored.InAnswer = inAnswer
	g.result.Scored = append(g.result.Scored, scored)
	g.emit(base.Event{Scored: &scored})
	return nil
}

func (g *generation) emitStep(step base.Step) {
	g.result.Stats.Add(step)
	event := base.Event{Step: &step}
	if g.request.Trace {
		event.Trace = new(g.engine.Trace(g.history.len()-1, true))
	}
	g.emit(event)
}

func (g *generation) emitDeltas(deltas []base.Delta) {
	for _, delta := range deltas {
		g.emit(base.Event{Delta: delta})
	}
}
