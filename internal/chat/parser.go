package chat

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bigmoe/bigmoe/internal/base"
)

const (
	whitespace = " \t\r\n"
	maxPiece   = 1024 // each step searches all that is pending
)

type state int

const (
	inAnswer          state = iota
	beforeAnswer            // nothing is said yet, and the model might still open reasoning
	awaitingReasoning       // the same, and it is expected to
	beforeReasoning         // the block is open and still empty
	inReasoning
	afterReasoning // newlines are skipped
	atAnswer       // its wrapper may open
	inBrokenCall   // the rest of it is text
	inHeader       // of a harmony message
	inPreamble     // a harmony message to the user that is not the answer
)

// Parser splits a model's output into text, reasoning and tool calls. The
// result does not depend on where the output is cut into pieces. Text is held
// back only while it could still be part of a character, a tag, a call or a stop
// string, or is whitespace that a tag could follow.
type Parser struct {
	template *Template // nil for a plain parser
	family   family
	prompt   Prompt
	tools    *toolbox
	stops    stops
	ends     []string // those of them that are the template's alone

	state   state
	output  strings.Builder // all of it, if there are tools
	partial []byte          // the start of a character
	pending string          // not yet given to a state
	space   strings.Builder // trailing whitespace, dropped if a tag follows
	lead    strings.Builder // whitespace before pending, while that could start with a tag
	stop    string

	header   strings.Builder // of a harmony message
	started  bool            // it follows <|start|>
	thoughts int             // the messages of reasoning so far

	calling

	deltas          []base.Delta
	text, reasoning strings.Builder
	notices         []string
}

// NewPlainParser returns a parser for a raw completion: all output is text, up to a stop string.
func NewPlainParser(stop []string) *Parser {
	return &Parser{stops: newStops(stop), tools: newToolbox(nil)}
}

// NewParser returns a parser for the reply to a prompt. Stop strings apply to the answer only.
func (t *Template) NewParser(prompt Prompt, stop []string) *Parser {
	var ends []string
	for _, end := range t.stops {
		// A grammar ends a structured answer, whose strings may hold anything.
		if !prompt.asked.Structured && end != "" && !slices.Contains(stop, end) {
			ends = append(ends, end, "\n"+end, "\n\n"+end) // the line breaks belong to the next turn's header
		}
	}
	p := NewPlainParser(slices.Concat(stop, ends))
	p.ends = ends
	p.template, p.family, p.prompt, p.state = t, t.family, prompt, prompt.start
	if !prompt.asked.NoCall {
		p.tools = newToolbox(prompt.tools)
	}
	p.lineStart = prompt.said == "" || prompt.asked.MustCall || prompt.openCall != ""
	p.partial = []byte(prompt.openCall)
	return p
}

// Feed takes the next bytes of output, with special tokens spelled out. The
// token that ends generation is not fed. Bytes that are not UTF-8 become U+FFFD.
func (p *Parser) Feed(piece []byte) []base.Delta {
	for part := range slices.Chunk(piece, maxPiece) {
		if p.over() {
			break
		}
		p.partial = append(p.partial, part...)
		whole := 0
		for whole < len(p.partial) && utf8.FullRune(p.partial[whole:]) {
			_, n := utf8.DecodeRune(p.partial[whole:])
			whole += n
		}
		p.run(p.partial[:whole], false)
		p.partial = p.partial[:copy(p.partial, p.partial[whole:])]
	}
	return p.take()
}

func (p *Parser) run(more []byte, last bool) {
	text := string([]rune(string(more))) // replaces each bad byte, not each run of them, because a run can span pieces
	if p.pending += text; p.callable() {
		p.output.WriteString(text)
	}
	for !p.over() && p.step(last) {
	}
}

// CutShort says, before Finish, that the model did not end the output itself. An unclosed call may then lack arguments.
func (p *Parser) CutShort() { p.cutShort = true }

// Finish returns what was held back. It must be called, once, when the output has ended.
func (p *Parser) Finish() []base.Delta {
	p.run(p.partial, true)
	p.finishCalls()
	if !p.over() && p.state != inReasoning && len(p.calls) == 0 {
		p.say(p.space.String())
	}
	p.release()
	return p.take()
}

// Stopped returns the request's stop string that ended the answer, if one did. Later output is ignored.
func (p *Parser) Stopped() (stop string, ok bool) {
	if p.Ended() {
		return "", false
	}
	return p.stop, p.stop != ""
}

// Ended reports whether the model has ended its turn with one of the template's stop strings. Later output is ignored.
func (p *Parser) Ended() bool { return p.stop != "" && slices.Contains(p.ends, p.stop) }

// Called reports whether the reply has the one call that it may have. Later output is ignored.
func (p *Parser) Called() bool { return p.prompt.asked.OneCall && len(p.calls) > 0 }

func (p *Parser) over() bool { return p.stop != "" || p.Called() }

// Message returns the deltas so far, joined.
func (p *Parser) Message() base.Message {
	return base.Message{Role: "assistant", Content: p.text.String(), Reasoning: p.reasoning.String(), ToolCalls: slices.Clone(p.calls)}
}

// InAnswer reports whether what comes next is the answer proper: not reasoning, a channel's header or a tool call.
func (p *Parser) InAnswer() bool {
	return slices.Contains([]state{inAnswer, afterReasoning, atAnswer, beforeAnswer}, p.state) && (p.reader == nil || !p.reader.meant)
}

// AwaitsJSON reports whether the answer must be JSON and has not begun. Whitespace before it is dropped.
func (p *Parser) AwaitsJSON() bool {
	return p.prompt.asked.wantsJSON() && p.prompt.said == "" && p.text.Len()+len(p.stops.held) == 0
}

// CloseReasoning returns the text that would end the reasoning and begin the answer, or "" outside reasoning.
func (p *Parser) CloseReasoning() string {
	switch f := &p.family; {
	case p.state != inReasoning && p.state != beforeReasoning:
		return ""
	case f.channels && p.callable() && (p.thoughts < 2 || p.prompt.constrained()): // it may call, but not reason for ever
		return harmonyEnd + harmonyStart
	case f.channels:
		return harmonyEnd + harmonyStart + harmonyFinal
	case f.thinkPadded:
		return "\n" + f.thinkClose + "\n\n"
	default:
		return f.thinkClose
	}
}

// Closer returns the text that would end the reasoning or the unquoted value that the output is in, if it is in one.
// There a grammar allows any text, so it would not lead a model that wants to stop to the end of its reply.
func (p *Parser) Closer() string {
	if closer := p.CloseReasoning(); closer != "" || p.reader == nil {
		return closer
	}
	return p.reader.closer
}

// Notices describes each tool call that was malformed or cut off, and so was passed on as text.
func (p *Parser) Notices() []string { return p.notices }

func (p *Parser) take() []base.Delta {
	deltas := p.deltas
	p.deltas = nil
	return deltas
}

// step consumes what it can in the present state, and reports whether to step again.
func (p *Parser) step(last bool) bool {
	if p.reader != nil {
		return p.stepReader(last)
	}
	f := &p.family
	switch p.state {
	case beforeAnswer, awaitingReasoning:
		tag, decided := p.leadingTag(last, f.thinkOpen, f.thinkClose)
		if decided && tag == f.thinkOpen {
			p.state = beforeReasoning
		} else if decided {
			p.state = afterReasoning
		}
		return decided

	case beforeReasoning:
		tag, decided := p.leadingTag(last, f.thinkOpen)
		if tag != "" { // some models repeat the prompt's tag
			return true
		}
		if decided && f.thinkPadded {
			p.pending = strings.TrimLeft(p.pending, whitespace)
		}
		if decided && p.pending != "" {
			p.state = inReasoning
			return true
		}
		return false

	case inReasoning:
		return p.stepReasoning(last)

	case afterReasoning:
		if p.pending = strings.TrimLeft(p.pending, "\r\n"); p.pending == "" {
			return false
		}
		p.state, p.lineStart = atAnswer, true
		return true

	case atAnswer:
		decided := f.answerOpen == ""
		if !decided {
			_, decided = p.leadingTag(last, f.answerOpen)
		}
		if decided {
			p.state = inAnswer
		}
		return decided

	case inBrokenCall:
		text, tag := p.until(last, f.calls.closer())
		if p.emit(text + tag); tag != "" {
			p.state = inAnswer
		}
		return tag != ""

	case inHeader:
		return p.stepHeader(last)
	}
	return p.stepAnswer(last)
}

func (p *Parser) stepReasoning(last bool) bool {
	f := &p.family
	tags := []string{f.thinkClose}
	if f.channels {
		tags = harmonyBreaks
	} else if p.callable() {
		tags = append(tags, f.calls.triggers...)
	}
	text, tag := p.until(last, tags...)
	if text = p.holdSpace(text, f.thinkPadded || p.callable() && !f.channels); text != "" {
		p.dropDrafts()
		p.think(text)
	}
	switch {
	case tag == "":
		return false
	case f.channels:
		p.endMessage(tag)
	case tag == f.thinkClose:
		if p.dropDrafts(); !f.thinkPadded {
			p.think(p.space.String())
		}
		p.space.Reset()
		p.state = afterReasoning
	default:
		p.readCalls(tag)
	}
	return true
}

func (p *Parser) stepAnswer(last bool) bool {
	f := &p.family
	mayCall := p.callable() && !f.channels
	if mayCall && p.lineStart { // a call may have lost its tag, or have none
		text := strings.TrimLeft(p.pending, whitespace)
		p.space.WriteString(p.pending[:len(p.pending)-len(text)])
		if p.pending = text; text == "" {
			return false
		}
		tag, decided := p.leadingTag(last, append(slices.Clip(f.noise), f.calls.triggers...)...)
		if !decided || slices.Contains(f.noise, tag) {
			if decided && p.text.Len() == 0 {
				p.space.Reset()
			}
			return decided
		}
		if p.lineStart = false; tag != "" || !p.fenced {
			p.readCalls(tag)
		}
		return true
	}
	tags := f.noise
	switch {
	case p.prompt.asked.Structured && !p.prompt.asked.MustCall && len(p.calls) == 0: // any tag is inside a string
		tags = nil
	case f.channels:
		tags = harmonyBreaks
	case mayCall:
		tags = slices.Concat([]string{"\n"}, f.noise, f.calls.triggers)
	}
	text, tag := p.until(last, tags...)
	p.say(p.holdSpace(text, mayCall))
	switch {
	case tag == "":
		return false
	case f.channels:
		p.endMessage(tag)
	case tag == "\n":
		p.space.WriteString(tag)
		p.lineStart = true
	case slices.Contains(f.noise, tag):
		p.lineStart = true
	default:
		p.readCalls(tag)
	}
	return true
}

// endMessage leaves the tag to the next header.
func (p *Parser) endMessage(tag string) { p.state, p.pending = inHeader, tag+p.pending }

func (p *Parser) think(text string) {
	if text != "" {
		p.reasoning.WriteString(text)
		p.deltas = append(p.deltas, base.Delta{Reasoning: text})
	}
}

// say adds to the answer, up to a stop string.
func (p *Parser) say(text string) {
	if p.AwaitsJSON() {
		text = strings.TrimLeft(text, whitespace)
	}
	p.noteFences(text)
	text, p.stop = p.stops.feed(text)
	p.emit(text)
}

// release gives up waiting for a stop string.
func (p *Parser) release() { p.emit(p.stops.release()) }

func (p *Parser) emit(text string) {
	if text != "" {
		p.text.WriteString(text)
		p.deltas = append(p.deltas, base.Delta{Text: text})
	}
}
