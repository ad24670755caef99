package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

// Template is a model's chat template. It is safe for concurrent use.
type Template struct {
	source   string
	code     *sandbox.Template
	family   family
	bos, eos string

	special spellings // the vocabulary's
	own     spellings // those that the template, or we on its behalf, write
	calls   spellings // the family's tokens

	// switches says that the thinking flag changes the prompt, and thinksUnasked
	// that in a mode the prompt leaves it to the model to open its reasoning.
	switches      bool
	thinksUnasked map[base.Thinking]bool
	// closesEmptyThought says that thinking is turned off with an empty block.
	closesEmptyThought bool
	// opensThought says that the prompt starts the reasoning even with thinking off.
	opensThought bool
	// dropsLateSystem says that a system message is left out unless it comes first.
	dropsLateSystem bool

	sampled sampledCalls
}

// NewTemplate compiles a Jinja chat template. Its error is a *TemplateError.
func NewTemplate(source string, v Vocabulary) (*Template, error) {
	if strings.TrimSpace(source) == "" {
		return nil, &TemplateError{errors.New("it is empty")}
	}
	code, err := sandbox.Compile(source)
	if err != nil {
		return nil, &TemplateError{err}
	}
	t := &Template{source: source, family: recognise(source), bos: v.BOS, eos: v.EOS}
	t.special.add(v.Special...)
	t.special.add(v.BOS, v.EOS)
	t.calls.add(t.family.tokens...)
	t.own.add(t.family.tokens...)
	t.own.add(v.BOS, v.EOS)
	adopt := func(text string) string {
		t.special.replace(text, func(token string) string { t.own.add(token); return "" })
		return text
	}
	adopt(t.family.thinkOpen + t.family.thinkClose)
	t.code = code.MapLiterals(adopt).MapLiterals(t.trust)
	if err := t.probe(); err != nil {
		return nil, err
	}
	return t, nil
}

// probe learns from small conversations what cannot be read off the source.
// A template may refuse any of them, so only a broken limit is an error here.
func (t *Template) probe() error {
	var overLimit error
	try := func(thinking base.Thinking, roles ...string) string {
		c := conversation{thinking: thinking}
		for _, role := range roles {
			c.turns = append(c.turns, turn{role: role, content: "?" + role + "?"})
		}
		if overLimit != nil {
			return ""
		}
		text, err := t.execute(context.Background(), &c)
		if errors.Is(err, ErrLimit) {
			overLimit = err
		}
		return text
	}

	// The probes hold no special token, so an unmarked one was put together by the template.
	var joined spellings
	for _, roles := range [][]string{{"user", "assistant", "user"}, {"system", "user"}, {"user", "assistant", "tool"}} {
		for i, part := range strings.Split(try(base.ThinkingDefault, roles...), mark) {
			if i > 0 {
				part = part[t.own.longest(part):]
			}
			t.special.replace(part, func(token string) string { joined.add(token); t.own.add(token); return "" })
		}
	}
	t.code = t.code.MapLiterals(joined.markTail)

	late := try(base.ThinkingDefault, "user", "assistant", "system", "user")
	t.dropsLateSystem = strings.Contains(late, "?user?") && !strings.Contains(late, "?system?")

	off := try(base.ThinkingOff, "user")
	t.switches = try(base.ThinkingOn, "user") != off
	t.closesEmptyThought = t.endsWith(off, t.family.thinkClose)
	t.opensThought = t.endsWith(off, t.family.thinkOpen)
	t.thinksUnasked = map[base.Thinking]bool{}
	for _, mode := range []base.Thinking{base.ThinkingDefault, base.ThinkingOn} {
		text := try(mode, "user")
		t.thinksUnasked[mode] = t.switches && text != off && !t.endsWith(text, t.family.thinkOpen)
	}
	return overLimit
}

// SupportsTools reports whether a Request may have tools.
func (t *Template) SupportsTools() bool { return t.family.parse != nil }

// Render makes the prompt for the assistant's next turn. Its error is a
// *RequestError, a *TemplateError or the cause of the context's end.
func (t *Template) Render(ctx context.Context, r Request) (Prompt, error) {
	c, err := t.read(r)
	if err != nil {
		return Prompt{}, &base.RequestError{Err: err}
	}
	p := Prompt{tools: r.Tools}
	if t.dropsLateSystem && c.keepSystemMessages() {
		p.Notices = append(p.Notices, "this model takes a system message only at the start; later ones are given to it as the user's")
	}
	if t.family.adapt != nil {
		t.family.adapt(t, c)
	}
	blocks := t.blocks(c) // read now, so that the turns need not outlive their conversion
	marked, err := t.execute(ctx, c)
	if err != nil {
		return Prompt{}, err
	}
	suffix := t.trust(t.settleThinking(&p, marked, r))
	p.Text, p.Literal = t.unmark(append(t.restoreCalls(marked, blocks), suffix))
	if r.ReasoningEffort != "" && !strings.Contains(t.source, "reasoning_effort") {
		p.Notices = append(p.Notices, "this model has no setting for reasoning effort")
	}
	return p, nil
}

func (t *Template) execute(ctx context.Context, c *conversation) (marked string, err error) {
	now, vars := cmp.Or(c.now, time.Now()), c.variables()
	vars["bos_token"] = jinja.NewString(t.trust(t.bos))
	vars["eos_token"] = jinja.NewString(t.trust(t.eos))
	marked, err = t.code.Render(ctx, vars, now)
	if raised, ok := errors.AsType[*sandbox.Raised](err); ok {
		reason := strings.ReplaceAll(raised.Message, mark, "")
		return "", &base.RequestError{Err: fmt.Errorf("the model's chat template refuses this conversation: %s", reason)}
	} else if errors.Is(err, sandbox.ErrInput) {
		return "", &base.RequestError{Err: err}
	} else if err != nil && ctx.Err() != nil {
		return "", context.Cause(ctx)
	} else if err != nil {
		return "", &TemplateError{err}
	}
	return marked, nil
}

// endsWith reports whether a rendering ends, whitespace aside, with the template's own tag.
func (t *Template) endsWith(marked, tag string) bool {
	return tag != "" && strings.HasSuffix(strings.TrimRight(marked, whitespace), t.trust(tag))
}

// ThinkingSwitch says how ThinkingOff is met.
func (t *Template) ThinkingSwitch() base.ThinkingSwitch {
	switch {
	case t.family.channels || t.opensThought:
		return base.SwitchByPrefill
	case t.switches:
		return base.SwitchByTemplate
	}
	return base.SwitchNone
}

// settleThinking decides where the reply starts, and returns what to add to
// the prompt to make that so.
func (t *Template) settleThinking(p *Prompt, marked string, r Request) (suffix string) {
	f := &t.family
	off := r.Thinking == base.ThinkingOff
	switch {
	case f.channels && off && len(r.Tools) == 0:
		p.start = inAnswer
		return harmonyChannel + "final" + harmonyMessage
	case f.channels:
		if off {
			p.Notices = append(p.Notices, "thinking cannot be turned off for this model while it has tools")
		}
		p.start = inHeader
	case t.endsWith(marked, f.thinkOpen) && off:
		p.start = beforeAnswer
		if strings.HasSuffix(marked, "\n") {
			return "\n" + f.thinkClose + "\n\n"
		}
		return f.thinkClose
	case t.endsWith(marked, f.thinkOpen):
		p.start = beforeReasoning
	case t.thinksUnasked[r.Thinking] && r.Structured:
		p.start = beforeReasoning
		return f.thinkOpen
	case t.thinksUnasked[r.Thinking]:
		p.start = awaitingReasoning
	default:
		p.start = beforeAnswer
		mayThink := strings.Contains(t.source, f.thinkClose) && !t.endsWith(marked, f.thinkClose)
		if !t.switches && off && mayThink {
			p.Notices = append(p.Notices, "this model's template cannot turn thinking off; any reasoning is kept apart from the answer")
		} else if !t.switches && r.Thinking == base.ThinkingOn {
			p.Notices = append(p.Notices, "this model's template cannot turn thinking on; the model decides whether to think")
		}
	}
	return ""
}
