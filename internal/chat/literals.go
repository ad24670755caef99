package chat

// This file reads the calls of the families that write values as Python or Gemma does.

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

const maxLiteralDepth = 64

var (
	scalar       = regexp.MustCompile(`^[-+.\w]+`)
	pythonString = regexp.MustCompile(`^(?s:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")`)
	pythonWords  = map[string]string{"True": "true", "False": "false", "None": "null"}
)

// parseGemmaCall reads call:f{a:1,b:<|"|>text<|"|>}.
func parseGemmaCall(body string, _ *toolbox) ([]base.ToolCall, error) {
	c := cursor{rest: body}
	c.expect("call:")
	name := c.word("{")
	arguments := c.members(":", "}", 0)
	return c.done(base.ToolCall{Name: name, Arguments: arguments})
}

// parsePythonCalls reads [f(a=1, b='text'), g()].
func parsePythonCalls(body string, _ *toolbox) ([]base.ToolCall, error) {
	c := cursor{rest: body}
	var calls []base.ToolCall
	c.expect("[")
	c.each("]", func() {
		name := c.word("(")
		calls = append(calls, base.ToolCall{Name: name, Arguments: c.members("=", ")", 0)})
	})
	return c.done(calls...)
}

// each reads items, separated by commas, up to the closer.
func (c *cursor) each(closer string, item func()) {
	for c.err == nil && !c.accept(closer) {
		if item(); !c.accept(",") {
			c.expect(closer)
			return
		}
	}
}

func (c *cursor) members(separator, closer string, depth int) json.RawMessage {
	var m members
	c.each(closer, func() {
		key, ok := c.quoted()
		if ok {
			c.expect(separator)
		} else if key = c.word(separator); strings.ContainsAny(key, ",(){}[]") {
			c.fail(errors.New("an argument has no name"))
		}
		m.add(key, c.literal(depth+1))
	})
	return m.object()
}

// quoted takes a string if one comes next.
func (c *cursor) quoted() (s string, ok bool) {
	if c.accept(gemmaQuote) {
		return c.text(gemmaQuote), true
	}
	rest := strings.TrimLeft(c.rest, whitespace)
	if !strings.HasPrefix(rest, "'") && !strings.HasPrefix(rest, `"`) {
		return "", false
	}
	spelled := pythonString.FindString(rest)
	if spelled == "" {
		c.fail(errUnfinished)
		return "", true
	}
	c.rest = rest[len(spelled):]
	if json.Unmarshal([]byte(spelled), &s) != nil {
		s = sandbox.Unquote(spelled[1 : len(spelled)-1])
	}
	return s, true
}

// literal takes a value and returns it as JSON.
func (c *cursor) literal(depth int) string {
	if depth > maxLiteralDepth {
		c.fail(fmt.Errorf("a value nests more than %d deep", maxLiteralDepth))
	}
	if s, ok := c.quoted(); ok {
		return jsonString(s)
	} else if c.accept("{") {
		return string(c.members(":", "}", depth))
	}
	for _, brackets := range []string{"[]", "()"} {
		if c.accept(brackets[:1]) {
			var items []string
			c.each(brackets[1:], func() { items = append(items, c.literal(depth+1)) })
			return "[" + strings.Join(items, ",") + "]"
		}
	}
	c.rest = strings.TrimLeft(c.rest, whitespace)
	word := scalar.FindString(c.rest)
	c.rest = c.rest[len(word):]
	if translated, ok := pythonWords[word]; ok {
		return translated
	} else if !json.Valid([]byte(word)) {
		c.fail(fmt.Errorf("%.20q is not a value", word))
	}
	return word
}
