package chat

// This file reads the calls of the families that write JSON or tagged values.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

// errUnfinished means that the text ended inside a value.
var errUnfinished = errors.New("it is cut off")

// A cursor reads a block of calls. After its first error it reads nothing.
type cursor struct {
	rest string
	err  error
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.rest = ""
}

// accept takes s, and the whitespace before it, if it comes next.
func (c *cursor) accept(s string) bool {
	rest, ok := strings.CutPrefix(strings.TrimLeft(c.rest, whitespace), s)
	if ok {
		c.rest = rest
	}
	return ok
}

func (c *cursor) expect(s string) {
	if !c.accept(s) {
		c.fail(fmt.Errorf("expected %s", s))
	}
}

// word takes a name and the delimiter after it.
func (c *cursor) word(delimiter string) string {
	word, rest, ok := strings.Cut(c.rest, delimiter)
	if c.rest = rest; !ok {
		c.fail(fmt.Errorf("expected %s", delimiter))
	}
	return strings.TrimSpace(word)
}

// text takes a value and the closer after it.
func (c *cursor) text(closer string) string {
	text, rest, ok := strings.Cut(c.rest, closer)
	if c.rest = rest; !ok {
		c.fail(errUnfinished)
	}
	return text
}

func (c *cursor) json() (v json.RawMessage) {
	d := json.NewDecoder(strings.NewReader(c.rest))
	if err := d.Decode(&v); errors.Is(err, io.ErrUnexpectedEOF) {
		c.fail(errUnfinished)
	} else if err != nil {
		c.fail(fmt.Errorf("bad JSON: %w", err))
	} else {
		c.rest = c.rest[d.InputOffset():]
	}
	return v
}

var toolName = regexp.MustCompile(`^[^\n<>{}]+$`)

// done returns the calls if they are well formed, so that they can be rendered again, and nothing follows them.
func (c *cursor) done(calls ...base.ToolCall) ([]base.ToolCall, error) {
	if rest := strings.TrimSpace(c.rest); rest != "" {
		c.fail(fmt.Errorf("unexpected %.20q", rest))
	} else if len(calls) == 0 {
		c.fail(errors.New("the block is empty"))
	}
	for _, call := range calls {
		if !toolName.MatchString(call.Name) {
			c.fail(fmt.Errorf("%.20q is not the name of a tool", call.Name))
		} else if arguments, err := sandbox.FromJSON(call.Arguments); err != nil {
			c.fail(fmt.Errorf("its arguments: %w", err))
		} else if !arguments.IsDict() {
			c.fail(errors.New("its arguments are not an object"))
		}
	}
	return calls, c.err
}

// members builds a JSON object.
type members []string

func (m *members) add(key, value string) { *m = append(*m, jsonString(key)+":"+value) }

func (m members) object() json.RawMessage { return []byte("{" + strings.Join(m, ",") + "}") }

func jsonString(s string) string { return sandbox.JSON(jinja.NewString(s)) }

// parseJSONCall reads {"name": "f", "arguments": {"a": 1}}.
func parseJSONCall(body string, _ *toolbox) ([]base.ToolCall, error) {
	c := cursor{rest: body}
	var call struct {
		Name                  string
		Arguments, Parameters json.RawMessage
	}
	if err := json.Unmarshal(c.json(), &call); err != nil {
		c.fail(errors.New("it is not an object with a name"))
	}
	arguments, quoted := call.Arguments, ""
	if arguments == nil {
		arguments = call.Parameters
	}
	if arguments == nil || bytes.Equal(arguments, []byte("null")) {
		arguments = []byte("{}")
	} else if json.Unmarshal(arguments, &quoted) == nil {
		arguments = []byte(quoted)
	}
	return c.done(base.ToolCall{Name: call.Name, Arguments: arguments})
}

var recipient = regexp.MustCompile(`(?:^|\s)to=(?:functions\.)?([^\s<]+)`)

// parseHarmonyCall reads <|channel|>commentary to=functions.f <|constrain|>json<|message|>{"a": 1}.
func parseHarmonyCall(body string, _ *toolbox) ([]base.ToolCall, error) {
	c := cursor{rest: body}
	var call base.ToolCall
	if to := recipient.FindStringSubmatch(c.text(harmonyMessage)); to != nil {
		call.Name = to[1]
	}
	call.Arguments = c.json()
	return c.done(call)
}

// parseDeepSeekCalls reads calls of the form f<sep>{"a": 1}, or in V3 function<sep>f and fenced JSON.
func parseDeepSeekCalls(body string, _ *toolbox) ([]base.ToolCall, error) {
	c := cursor{rest: body}
	var calls []base.ToolCall
	for c.accept(deepSeekCall) {
		call := base.ToolCall{Name: c.word(deepSeekSep)}
		if call.Name == "function" && !strings.HasPrefix(strings.TrimSpace(c.rest), "{") {
			call.Name = c.word("```json")
		}
		call.Arguments = c.json()
		c.accept("```")
		c.expect(deepSeekCallEnd)
		calls = append(calls, call)
	}
	return c.done(calls...)
}

// parseDSMLCalls reads <invoke name="f"><parameter name="a" string="false">1</parameter></invoke>.
func parseDSMLCalls(body string, _ *toolbox) ([]base.ToolCall, error) {
	c := cursor{rest: body}
	var calls []base.ToolCall
	for c.accept("<" + dsml + `invoke name="`) {
		name := c.word(`">`)
		var arguments members
		for c.accept("<" + dsml + `parameter name="`) {
			key := c.word(`"`)
			c.expect(`string="`)
			isString := c.word(`">`) == "true"
			value := c.text("</" + dsml + "parameter>")
			if isString || !json.Valid([]byte(value)) {
				value = jsonString(value)
			}
			arguments.add(key, value)
		}
		c.expect("</" + dsml + "invoke>")
		calls = append(calls, base.ToolCall{Name: name, Arguments: arguments.object()})
	}
	return c.done(calls...)
}

// parseXMLCall reads <function=f><parameter=a>1</parameter></function>.
func parseXMLCall(body string, tools *toolbox) ([]base.ToolCall, error) {
	c := cursor{rest: body}
	c.expect("<function=")
	name := c.word(">")
	schema := tools.schema(name)
	var arguments members
	for c.accept("<parameter=") {
		key := c.word(">")
		from := c.rest
		c.text("</parameter>")
		// The closer is part of the value unless the call's own tags follow it.
		for ahead := c; c.err == nil && !ahead.accept("<parameter=") && !ahead.accept("</function>"); ahead = c {
			c.text("</parameter>")
		}
		if c.err != nil {
			break
		}
		value := from[:len(from)-len(c.rest)-len("</parameter>")]
		value = strings.TrimSuffix(strings.TrimPrefix(value, "\n"), "\n")
		arguments.add(key, typed(value, schema, key))
	}
	c.expect("</function>")
	if errors.Is(c.err, errUnfinished) && strings.HasSuffix(strings.TrimSpace(body), "</function>") {
		return nil, errors.New("expected </parameter>") // waiting would swallow the next call
	}
	return c.done(base.ToolCall{Name: name, Arguments: arguments.object()})
}

// parseGLMCall reads f<arg_key>a</arg_key><arg_value>1</arg_value>.
func parseGLMCall(body string, tools *toolbox) ([]base.ToolCall, error) {
	name, _, _ := strings.Cut(body, "<arg_key>")
	c := cursor{rest: body[len(name):]}
	name = strings.TrimSpace(name)
	schema := tools.schema(name)
	var arguments members
	for c.accept("<arg_key>") {
		key := c.word("</arg_key>")
		c.expect("<arg_value>")
		arguments.add(key, typed(c.text("</arg_value>"), schema, key))
	}
	return c.done(base.ToolCall{Name: name, Arguments: arguments.object()})
}

// A toolbox decodes a tool's schema once, however often the tool is called.
type toolbox struct {
	tools   []base.Tool
	schemas map[string]map[string]any
}

func (b *toolbox) schema(name string) map[string]any {
	schema, known := b.schemas[name]
	if known {
		return schema
	}
	if i := slices.IndexFunc(b.tools, func(t base.Tool) bool { return t.Name == name }); i >= 0 {
		_ = json.Unmarshal(b.tools[i].Parameters, &schema) // a tool may have no parameters
		b.schemas[name] = schema
	}
	return schema
}

// typed gives bare text the type that the schema has for the key. It is what
// it reads as in JSON or Python, unless it reads as nothing or the schema allows
// a string and not that.
func typed(text string, schema map[string]any, key string) string {
	properties, _ := schema["properties"].(map[string]any)
	types := map[string]bool{}
	addTypes(types, properties[key], schema, map[string]bool{})
	c := cursor{rest: text}
	value := c.literal(0)
	if bare := strings.TrimSpace(text); json.Valid([]byte(bare)) {
		value = bare
	} else if c.err != nil || strings.TrimSpace(c.rest) != "" {
		return jsonString(text)
	}
	if types["string"] && !types[kindOf(value)] || kindOf(value) == "string" {
		return jsonString(text)
	}
	return value
}

func kindOf(value string) string {
	if kind, ok := map[byte]string{'"': "string", '{': "object", '[': "array", 't': "boolean", 'f': "boolean", 'n': "null"}[value[0]]; ok {
		return kind
	}
	return "number"
}

// addTypes collects the kinds of value that a schema names.
func addTypes(types map[string]bool, node any, root map[string]any, followed map[string]bool) {
	schema, _ := node.(map[string]any)
	names, _ := schema["type"].([]any)
	for _, name := range append(names, schema["type"]) {
		if name, ok := name.(string); ok {
			types[strings.Replace(strings.ToLower(name), "integer", "number", 1)] = true
		}
	}
	values, _ := schema["enum"].([]any)
	for _, value := range append(values, schema["const"]) {
		if _, ok := value.(string); ok {
			types["string"] = true
		}
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		choices, _ := schema[keyword].([]any)
		for _, choice := range choices {
			addTypes(types, choice, root, followed)
		}
	}
	if ref, ok := schema["$ref"].(string); ok && !followed[ref] {
		followed[ref] = true
		var target any = root
		for _, step := range strings.Split(ref, "/")[1:] {
			parent, _ := target.(map[string]any)
			target = parent[step]
		}
		addTypes(types, target, root, followed)
	}
}
