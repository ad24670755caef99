package chat

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

// Render makes the prompt for the assistant's next turn. Its error is a
// *RequestError, a *TemplateError or the cause of the context's end.
func (t *Template) Render(ctx context.Context, r Request) (Prompt, error) {
	p, err := t.render(ctx, r, false)
	if !errors.As(err, new(*refusal)) && (!errors.As(err, new(*TemplateError)) || errors.Is(err, ErrLimit)) {
		return p, err
	}
	// Templates fail on schemas and histories that their authors did not foresee.
	for _, instead := range []struct{ describe, transcribe bool }{{true, false}, {false, true}, {true, true}} {
		if r.describeTools = instead.describe; r.describeTools && len(r.Tools) == 0 {
			continue
		}
		if p, again := t.render(ctx, r, instead.transcribe); again == nil {
			if instead.transcribe {
				p.Notices = append(p.Notices, err.Error()+"; the conversation is given to the model as one message")
			}
			return p, nil
		}
	}
	return p, err
}

func (t *Template) render(ctx context.Context, r Request, transcribe bool) (Prompt, error) {
	vars, notices, err := takeVariables(&r)
	if err != nil {
		return Prompt{}, err
	}
	p := Prompt{tools: r.Tools, Notices: notices}
	var notice string
	if r.ReasoningEffort, notice = t.nearestEffort(r.ReasoningEffort); notice != "" {
		p.Notices = append(p.Notices, notice)
	}
	continued := t.takeContinuation(&r)
	p.asked = r
	p.asked.Messages = nil
	p.Notices = append(p.Notices, showSchema(&r)...)
	p.hidden = deferTools(&r)
	if t.forbidCalls(&r); transcribe && continued.end != "" {
		n := len(r.Messages) - 1
		r.Messages = append(transcript(r.Messages[:n]), r.Messages[n])
	} else if transcribe {
		r.Messages = transcript(r.Messages)
	}
	c, err := t.read(r)
	if err != nil {
		return Prompt{}, &base.RequestError{Err: err}
	}
	c.given, p.calls = vars, c.pairResults()
	rewrites, notices := t.adapt(c, r, newToolbox(p.tools))
	p.Notices = slices.Concat(p.Notices, notices, c.fit(t.demands()))
	marked, err := t.execute(ctx, c)
	if err != nil {
		return Prompt{}, err
	}
	var suffix string
	if continued.end == "" {
		suffix = t.trust(t.settleThinking(&p, marked, r))
	} else if before, _, shown := strings.Cut(marked, continued.end); shown {
		marked, p.start, p.said = before, inAnswer, continued.answer
		p.openCall = t.openCall(&p)
	} else {
		return Prompt{}, &base.RequestError{Err: errors.New("the model's chat template leaves out the last message, so it cannot be continued")}
	}
	if continued.reasons {
		suffix += t.resume(&p, continued)
	}
	p.Text, p.Literal = t.unmark(append(t.rewritten(marked, rewrites), suffix))
	return p, nil
}

// A refusal is a template's raise_exception.
type refusal struct{ reason string }

func (e *refusal) Error() string {
	return "the model's chat template refuses this conversation: " + e.reason
}

func (t *Template) execute(ctx context.Context, c *conversation) (marked string, err error) {
	marked, err = t.code.run(ctx, t, c)
	if raised, ok := errors.AsType[*sandbox.Raised](err); ok {
		return "", &base.RequestError{Err: &refusal{strings.ReplaceAll(raised.Message, mark, "")}}
	} else if errors.Is(err, sandbox.ErrInput) {
		return "", &base.RequestError{Err: err}
	} else if err != nil && ctx.Err() != nil {
		return "", context.Cause(ctx)
	} else if err != nil {
		return "", &TemplateError{err}
	}
	return marked, nil
}

// settleThinking decides where the reply starts, and returns what to add to
// the prompt to make that so.
func (t *Template) settleThinking(p *Prompt, marked string, r Request) (suffix string) {
	f := &t.family
	off := r.Thinking == base.ThinkingOff
	switch {
	case f.channels && off && (len(r.Tools) == 0 || r.NoCall):
		p.start = inAnswer
		return harmonyFinal
	case f.channels:
		if off && !p.constrained() {
			p.Notices = append(p.Notices, "thinking cannot be turned off for this model while it has tools")
		}
		p.start, p.mayReason = inHeader, !off
	case t.endsWith(marked, f.thinkOpen) && off:
		p.start = beforeAnswer
		if strings.HasSuffix(marked, "\n") {
			return "\n" + f.thinkClose + "\n\n"
		}
		return f.thinkClose
	case t.endsWith(marked, f.thinkOpen):
		p.start = beforeReasoning
	case t.thinksUnasked[r.Thinking]:
		p.start, p.mayReason = awaitingReasoning, true
	default:
		p.start = beforeAnswer
		mayThink := f.reasons && !t.endsWith(marked, f.thinkClose)
		p.mayReason = mayThink && !t.switches && !off
		if !t.switches && off && mayThink {
			p.Notices = append(p.Notices, "this model's template cannot turn thinking off; any reasoning is kept apart from the answer")
		} else if !t.switches && r.Thinking == base.ThinkingOn {
			p.Notices = append(p.Notices, "this model's template cannot turn thinking on; the model decides whether to think")
		}
	}
	return ""
}
