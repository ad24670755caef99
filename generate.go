package bigmoe

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bigmoe/bigmoe/internal/chat"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/prompt"
	"github.com/bigmoe/bigmoe/internal/session"
	"github.com/bigmoe/bigmoe/internal/telemetry"
)

// Generate answers a request. Whatever its prompt shares with the previous
// one, or with one stored on disk, is not computed again.
//
// After an error or cancellation the result holds the reply so far, and the
// model is ready for another request. An error that is the request's fault is
// a *RequestError, and comes before any event.
func (m *Model) Generate(ctx context.Context, r Request) (Result, error) {
	g := generation{Model: m, request: r}
	err := m.acquire(ctx)
	if err == nil {
		defer m.release()
		err = g.run(ctx)
	}
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, cause) {
		g.result.Finish = FinishCancelled
	} else if err != nil {
		g.result.Finish = FinishError
	}
	return g.result, err
}

type generation struct {
	*Model
	request Request
	prompt  prompt.Prompt
	start   time.Time
	result  Result
}

func (g *generation) emit(e Event) {
	if g.request.OnEvent != nil {
		g.request.OnEvent(e)
	}
}

func (g *generation) run(ctx context.Context) (err error) {
	g.start = time.Now()
	if g.prompt, err = g.request.prompt(ctx, g.prompts, g.engine.Plan.Context); err != nil {
		return err
	}
	sampler, err := g.request.sampler(g.engine.Model.Vocab, g.info.Sampling, g.prompt.Tokens)
	if err != nil {
		return err
	}
	defer sampler.Close()
	defer g.session.EndTurn()
	g.engine.Trace(0, g.request.Trace)
	if err := g.prefill(ctx); err != nil {
		return err
	}

	parser := g.prompt.Parser(g.request.Stop)
	err = g.decode(ctx, sampler, parser)
	g.emitDeltas(parser.Finish())
	for _, notice := range parser.Notices() {
		g.emit(Event{Notice: notice})
	}
	g.result.Message = parser.Message()
	if stop, stopped := parser.Stopped(); stopped {
		g.result.Finish, g.result.Stop = FinishStop, stop
	} else if g.result.Finish == FinishEnd && len(g.result.Message.ToolCalls) > 0 {
		g.result.Finish = FinishToolCalls
	}
	return err
}

func (g *generation) prefill(ctx context.Context) error {
	tokens := g.prompt.Tokens
	var marks session.Marks
	if g.session.NeedsMarks() {
		marks.System, marks.Turn = g.prompt.Marks(ctx)
	}
	if g.request.NoReuse {
		g.session.Clear()
	} else {
		g.session.Resume(tokens, marks)
	}
	g.result.PromptTokens, g.result.CachedTokens = len(tokens), g.session.Len()
	g.emitPrefill(g.session.Len())
	for _, notice := range g.prompt.Notices {
		g.emit(Event{Notice: notice})
	}
	for g.session.Len() < len(tokens) {
		stopWatching := g.watchBatch(g.session.Len(), g.session.BatchEnd(tokens, marks))
		step, err := g.session.Prefill(ctx, tokens, marks)
		stopWatching()
		if err != nil {
			return err
		}
		g.emitStep(step)
		g.emitPrefill(g.session.Len())
	}
	return nil
}

func (g *generation) emitPrefill(done int) {
	g.emit(Event{Prefill: &Prefill{Total: g.result.PromptTokens, Cached: g.result.CachedTokens, Done: done}})
}

// watchBatch reports progress inside one batch, which can take minutes.
func (g *generation) watchBatch(from, to int) (stop func()) {
	done, ticker := make(chan struct{}), time.NewTicker(500*time.Millisecond)
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-ticker.C:
				g.emitPrefill(from + int(g.engine.Progress()*float64(to-from)))
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		watching.Wait()
	}
}

func (g *generation) decode(ctx context.Context, sampler *llama.Sampler, parser *chat.Parser) error {
	result := &g.result
	var piece []byte
	for {
		token, err := sampler.Sample(ctx, g.engine.Context.Logits(-1), parser.InAnswer())
		if err != nil {
			return fmt.Errorf("%s: %w", g.info.Path, err)
		}
		if elapsed := time.Since(g.start); len(result.Tokens) == 0 {
			result.Stats.FirstToken = telemetry.Measured(elapsed)
		} else {
			result.Stats.Generating = elapsed - result.Stats.FirstToken.Value
		}
		result.Tokens = append(result.Tokens, token)
		if g.engine.Model.Vocab.Ends(token) {
			result.Finish = FinishEnd
			return nil
		}
		piece = g.prompt.Piece(piece[:0], token)
		g.emitDeltas(parser.Feed(piece))
		switch _, stopped := parser.Stopped(); {
		case stopped:
			return nil
		case len(result.Tokens) == g.request.MaxTokens:
			if result.Finish = FinishMaxTokens; !g.request.ComputeLast {
				return nil
			}
		case g.session.Len()+1 >= g.engine.Plan.Context:
			result.Finish = FinishContext
			return nil
		}
		step, err := g.session.Append(ctx, token)
		if err != nil {
			return err
		}
		if g.emitStep(step); result.Finish == FinishMaxTokens {
			return nil
		}
	}
}

func (g *generation) emitStep(step Step) {
	g.result.Stats.Add(step)
	event := Event{Step: &step}
	if g.request.Trace {
		event.Trace = new(g.engine.Trace(g.session.Len()-1, true))
	}
	g.emit(event)
}

func (g *generation) emitDeltas(deltas []Delta) {
	for _, delta := range deltas {
		g.emit(Event{Delta: delta})
	}
}
