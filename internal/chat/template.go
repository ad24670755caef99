package chat

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/gotemplate"
	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

// Template is a model's chat template. It is safe for concurrent use.
type Template struct {
	source   string
	code     program
	family   family
	bos, eos string
	stops    []string // that end a turn, besides the tokens that stop generation

	special spellings // the vocabulary's
	own     spellings // those that the template, or we on its behalf, write
	calls   spellings // the family's tokens

	// switches says that the thinking flag changes the prompt, and thinksUnasked
	// that in a mode the prompt leaves it to the model to open its reasoning.
	switches      bool
	thinksUnasked map[base.Thinking]bool
	// emptyThoughts has the empty blocks of reasoning that prompts end with, and the whitespace around them.
	emptyThoughts map[opening]string
	// opensThought says that the prompt starts the reasoning even with thinking off.
	opensThought bool
	// These are learned when they are first needed.
	demands func() demands
	efforts func() []string

	sampled sampledTurns
}

// An opening is where a turn of the assistant's can begin.
type opening struct {
	thinking    base.Thinking
	afterResult bool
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
	return learnFrom(source, jinjaProgram{code}, nil, v)
}

// NewGoTemplate is NewTemplate for a template of Ollama's.
func NewGoTemplate(given base.GoTemplate, v Vocabulary) (*Template, error) {
	code, err := gotemplate.Compile(given.Source)
	if err != nil {
		return nil, &TemplateError{err}
	}
	return learnFrom(given.Source, goProgram{code}, given.Stop, v)
}

func learnFrom(source string, code program, stops []string, v Vocabulary) (*Template, error) {
	t := &Template{source: source, bos: v.BOS, eos: v.EOS, stops: stops}
	t.demands, t.efforts = sync.OnceValue(t.learnDemands), sync.OnceValue(t.learnEfforts)
	t.special.add(v.Special...)
	t.special.add(v.BOS, v.EOS)
	t.own.add(v.BOS, v.EOS)
	t.code = code.mapLiterals(func(text string) string { t.special.copyFound(text, &t.own); return text }).mapLiterals(t.trust)

	l := learner{t: t, ends: slices.DeleteFunc(slices.Concat(v.Ends, stops, []string{v.EOS}), func(end string) bool { return end == "" })}
	l.learn()
	t.family = l.family
	l.learnTokens()
	l.learnSwitch()
	if l.overLimit != nil {
		return nil, l.overLimit
	}
	return t, nil
}

// learnTokens finds the tokens that the template puts together from parts, and those that a reply is written with.
func (l *learner) learnTokens() {
	t := l.t
	asked, answer := turn{role: "user"}, turn{role: "assistant", content: probeText, reasoning: probeThought}
	called := l.identified(probeCall(probeName, 0))
	// The probes hold no special token, so an unmarked one was put together by the template.
	var joined spellings
	for _, turns := range [][]turn{{asked, answer, asked}, {{role: "system"}, asked, answer}, {asked, probeTurn(called), resultOf(called)}} {
		for _, tools := range [][]tool{nil, probeTools()} {
			for i, part := range strings.Split(l.render(conversation{turns: turns, tools: tools}), mark) {
				if i > 0 {
					part = part[t.own.longest(part):]
				}
				t.special.copyFound(part, &joined, &t.own)
			}
		}
	}
	t.code = t.code.mapLiterals(joined.markTails)
	spelled := append(l.decorations(), l.calls.spelled())
	if l.channels {
		spelled = append(spelled, harmonyEnds...)
	}
	t.special.copyFound(strings.Join(spelled, "\n"), &t.calls, &t.own)
}

// learnSwitch finds what turning thinking on and off does to the prompt.
func (l *learner) learnSwitch() {
	t, asked := l.t, turn{role: "user", content: probeUser}
	prompt := func(mode base.Thinking, turns ...turn) string {
		return l.render(conversation{thinking: mode, turns: turns})
	}
	off := prompt(base.ThinkingOff, asked)
	t.switches = prompt(base.ThinkingOn, asked) != off
	t.opensThought = t.endsWith(off, l.thinkOpen)
	t.thinksUnasked, t.emptyThoughts = map[base.Thinking]bool{}, map[opening]string{}
	for _, mode := range []base.Thinking{base.ThinkingDefault, base.ThinkingOn} {
		text := prompt(mode, asked)
		t.thinksUnasked[mode] = t.switches && text != off && !t.endsWith(text, l.thinkOpen) && !t.endsWith(text, l.thinkClose)
	}
	called := l.identified(probeCall(probeName, 0))
	for _, mode := range []base.Thinking{base.ThinkingDefault, base.ThinkingOn, base.ThinkingOff} {
		for afterResult, turns := range map[bool][]turn{false: {asked}, true: {asked, probeTurn(called), resultOf(called)}} {
			text := prompt(mode, turns...)
			if text += t.trust(t.settleThinking(&Prompt{}, text, Request{Thinking: mode})); t.endsWith(text, l.thinkClose) {
				t.emptyThoughts[opening{mode, afterResult}] = text[len(t.undecorated(text, t.trust)):]
			}
		}
	}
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
