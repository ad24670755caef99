package chat

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sort"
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
	inCall
	inHeader   // of a harmony message
	inPreamble // a harmony message to the user that is not the answer
)

// Parser splits a model's output into text, reasoning and tool calls. The
// result does not depend on where the output is cut into pieces. Text is held
// back only while it could still be part of a character, a tag or a stop
// string, or is whitespace that a tag could follow.
type Parser struct {
	template *Template // nil for a plain parser
	family   family
	tools    toolbox
	stops    stops

	state   state
	partial []byte          // the start of a character
	pending string          // not yet given to a state
	space   strings.Builder // trailing whitespace, dropped if a tag follows
	lead    strings.Builder // whitespace before pending, while that could start with a tag
	body    strings.Builder // of the header or block of calls being read
	stop    string

	closers closers // in body

	deltas          []base.Delta
	text, reasoning strings.Builder
	calls           []base.ToolCall
	notices         []string
}

// NewPlainParser returns a parser for a raw completion: all output is text, up to a stop string.
func NewPlainParser(stop []string) *Parser { return &Parser{stops: newStops(stop)} }

// NewParser returns a parser for the reply to a prompt. Stop strings apply to the answer only.
func (t *Template) NewParser(prompt Prompt, stop []string) *Parser {
	p := NewPlainParser(stop)
	p.template, p.family, p.tools, p.state = t, t.family, toolbox{prompt.tools, map[string]map[string]any{}}, prompt.start
	return p
}

// Feed takes the next bytes of output, with special tokens spelled out. The
// token that ends generation is not fed. Bytes that are not UTF-8 become U+FFFD.
func (p *Parser) Feed(piece []byte) []base.Delta {
	for part := range slices.Chunk(piece, maxPiece) {
		if p.stop != "" {
			break
		}
		p.partial = append(p.partial, part...)
		whole := 0
		for whole < len(p.partial) && utf8.FullRune(p.partial[whole:]) {
			_, n := utf8.DecodeRune(p.partial[whole:])
			whole += n
		}
		p.pending += validText(p.partial[:whole])
		p.partial = p.partial[:copy(p.partial, p.partial[whole:])]
		for p.stop == "" && p.step(false) {
		}
	}
	return p.take()
}

// validText replaces each bad byte, not each run of them, because a run can span pieces.
func validText(b []byte) string { return string([]rune(string(b))) }

// Finish returns what was held back. Call it once, when the output has ended.
func (p *Parser) Finish() []base.Delta {
	p.pending += validText(p.partial)
	p.partial = nil
	for more := true; more && p.stop == ""; more = p.pending != "" { // a call that closes late gives text back
		for p.stop == "" && p.step(true) {
		}
		if p.stop == "" {
			p.endOfOutput()
		}
	}
	p.release()
	return p.take()
}

// Stopped returns the stop string that ended the answer, if one did. Later output is ignored.
func (p *Parser) Stopped() (stop string, ok bool) { return p.stop, p.stop != "" }

// Message returns the deltas so far, joined.
func (p *Parser) Message() base.Message {
	return base.Message{Role: "assistant", Content: p.text.String(), Reasoning: p.reasoning.String(), ToolCalls: slices.Clone(p.calls)}
}

// InAnswer reports whether what comes next is the answer proper: not
// reasoning, a channel's header or a tool call. See Request.Structured.
func (p *Parser) InAnswer() bool {
	return p.state == inAnswer || p.state == afterReasoning || p.state == beforeAnswer
}

// Notices describes each tool call that was malformed or cut off, and so was passed on as text.
func (p *Parser) Notices() []string { return p.notices }

func (p *Parser) take() []base.Delta {
	deltas := p.deltas
	p.deltas = nil
	return deltas
}

var harmonyEnds = []string{"<|end|>", "<|return|>", harmonyCall}

// step consumes what it can in the present state, and reports whether to step again.
func (p *Parser) step(last bool) bool {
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

	case afterReasoning:
		if p.pending = strings.TrimLeft(p.pending, "\r\n"); p.pending == "" {
			return false
		}
		p.state = inAnswer
		return true

	case inReasoning:
		ends, next := []string{f.thinkClose}, afterReasoning
		if f.channels {
			ends, next = harmonyEnds, inHeader
		}
		text, tag := p.until(last, ends...)
		p.think(p.holdSpace(text, f.thinkPadded))
		if tag != "" {
			p.space.Reset()
			p.state = next
		}
		return tag != ""

	case inHeader:
		text, tag := p.until(last, harmonyMessage)
		p.body.WriteString(text)
		if tag != "" {
			p.openMessage()
		}
		return tag != ""

	case inCall:
		ends := []string{f.callClose}
		if f.channels {
			ends = harmonyEnds
		}
		text, tag := p.until(last, ends...)
		p.body.WriteString(text)
		if tag != "" {
			p.closeCall(tag)
		}
		return tag != ""
	}
	return p.stepAnswer(last)
}

func (p *Parser) stepAnswer(last bool) bool {
	f := &p.family
	tags, callable := f.noise, len(p.tools.tools) > 0
	if f.channels {
		tags = harmonyEnds
	} else if callable {
		tags = append(slices.Clip(tags), f.callOpen)
	}
	text, tag := p.until(last, tags...)
	p.say(p.holdSpace(text, callable && f.callPadded))
	switch {
	case tag == "":
		return false
	case f.channels:
		p.state = inHeader
	case tag == f.callOpen:
		p.state = inCall
	}
	return true
}

// until takes pending text up to the first of the tags, and that tag. If there
// is none, it leaves what could be the start of one.
func (p *Parser) until(last bool, tags ...string) (text, tag string) {
	at, tag := firstOf(p.pending, tags)
	if tag == "" && !last {
		at -= overhang(p.pending, tags)
	}
	text, p.pending = p.pending[:at], p.pending[at+len(tag):]
	return text, tag
}

// leadingTag takes one of the tags if only whitespace precedes it.
func (p *Parser) leadingTag(last bool, tags ...string) (tag string, decided bool) {
	rest := strings.TrimLeft(p.pending, whitespace)
	for _, tag := range tags {
		if after, ok := strings.CutPrefix(rest, tag); ok {
			p.lead.Reset()
			p.pending = after
			return tag, true
		}
	}
	if !last && overhang(rest, tags) == len(rest) {
		p.lead.WriteString(p.pending[:len(p.pending)-len(rest)])
		p.pending = rest
		return "", false
	}
	p.pending = p.lead.String() + p.pending
	p.lead.Reset()
	return "", true
}

// firstOf finds the needle that ends first, as a reader of one byte at a time
// would. Without one it returns the length of s.
func firstOf(s string, needles []string) (at int, found string) {
	at = len(s)
	for _, needle := range needles {
		end := at + len(found)
		if i := strings.Index(s[:end], needle); i >= 0 && (i+len(needle) < end || i < at) {
			at, found = i, needle
		}
	}
	return at, found
}

// overhang returns the length of the longest end of s that a needle starts with.
func overhang(s string, needles []string) (longest int) {
	for _, needle := range needles {
		for n := min(len(s), len(needle)-1); n > longest; n-- {
			if strings.HasPrefix(needle, s[len(s)-n:]) {
				longest = n
			}
		}
	}
	return longest
}

// holdSpace returns text without its trailing whitespace, which waits for the text after it.
func (p *Parser) holdSpace(text string, hold bool) string {
	if !hold {
		return text
	}
	bare := strings.TrimRight(text, whitespace)
	trailing := text[len(bare):]
	if bare != "" {
		bare = p.space.String() + bare
		p.space.Reset()
	}
	p.space.WriteString(trailing)
	return bare
}

func (p *Parser) think(text string) {
	if text != "" {
		p.reasoning.WriteString(text)
		p.deltas = append(p.deltas, base.Delta{Reasoning: text})
	}
}

// say adds to the answer, up to a stop string.
func (p *Parser) say(text string) {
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

// openMessage acts on a harmony header.
func (p *Parser) openMessage() {
	header := strings.TrimPrefix(strings.TrimLeft(p.body.String(), whitespace), harmonyStart)
	p.body.Reset()
	_, channel, _ := strings.Cut(header, harmonyChannel)
	switch {
	case recipient.MatchString(header):
		p.body.WriteString(header + harmonyMessage)
		p.state = inCall
	case strings.HasPrefix(channel, "analysis"):
		p.state = inReasoning
	case strings.HasPrefix(channel, "commentary"):
		p.state = inPreamble
	default:
		p.state = inAnswer
	}
}

// closeCall ends a block of calls at tag, which is "" if the output ended first.
func (p *Parser) closeCall(tag string) {
	body := p.body.String()
	if !p.family.channels {
		end, closed := p.closers.find(body, tag == "", func(body string) bool {
			_, err := p.family.parse(body, &p.tools)
			return !errors.Is(err, errUnfinished)
		})
		if !closed {
			p.body.WriteString(tag) // it stands inside a value
			return
		} else if end < len(body) {
			p.pending = body[end+len(p.family.callClose):] + tag + p.pending
			body, tag = body[:end], p.family.callClose
		}
	}
	calls, err := p.family.parse(body, &p.tools)
	space := p.space.String()
	p.body.Reset()
	p.space.Reset()
	p.release()
	p.state = inAnswer
	opener := p.family.callOpen
	if p.family.channels {
		p.state, opener = inHeader, ""
	}
	if err != nil {
		p.emit(space + opener + body + tag)
		p.notices = append(p.notices, fmt.Sprintf("a tool call could not be read (%v) and is passed on as text", err))
		return
	}
	for i := range calls {
		calls[i].ID = "call_" + rand.Text()
		call := calls[i]
		call.Arguments = slices.Clone(call.Arguments) // the template keeps the original
		p.calls = append(p.calls, call)
		p.deltas = append(p.deltas, base.Delta{ToolCall: &call})
	}
	p.template.remember(calls, body)
}

// closers tells the tag that closes a block from the same text inside its
// values. That takes reading the block from its start, so once many have stood
// inside values it is read again only when it has doubled, or the output ends.
type closers struct {
	untried []int // their offsets
	tries   int
	read    int // the block's length at the last try
}

const eagerTries = 16

// find is given the block up to a closer or, if last, to the end of the output. It returns where the block ends.
func (c *closers) find(body string, last bool, finished func(body string) bool) (end int, closed bool) {
	c.untried = append(c.untried, len(body))
	if !last && c.tries >= eagerTries && len(body) < 2*c.read {
		return 0, false
	}
	if !finished(body) && !last {
		*c = closers{tries: c.tries + 1, read: len(body)}
		return 0, false
	}
	end = c.untried[sort.Search(len(c.untried)-1, func(i int) bool { return finished(body[:c.untried[i]]) })]
	*c = closers{}
	return end, true
}

func (p *Parser) endOfOutput() {
	switch p.state {
	case inCall:
		p.closeCall("")
	case inHeader:
		if header := p.body.String(); recipient.MatchString(header) {
			p.state = inCall
			p.closeCall("")
		} else if !strings.Contains(header, "<|") { // the model wrote no header at all
			p.say(header)
		}
		p.body.Reset()
	case inReasoning:
		if len(p.tools.tools) > 0 && !p.family.channels && strings.Contains(p.reasoning.String(), p.family.callOpen) {
			p.notices = append(p.notices, "a tool call stands inside unfinished reasoning and is passed on as reasoning")
		}
	case inAnswer:
		if len(p.calls) == 0 {
			p.say(p.space.String())
		}
	}
	p.space.Reset()
}
