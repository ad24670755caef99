// Package grammar turns a JSON Schema into a llama.cpp GBNF grammar.
//
// All that a grammar accepts is valid under its schema. The reverse does not
// hold: properties come in the schema's order, whitespace and digits are
// bounded, and keys that the schema does not name appear only where it asks for them.
package grammar

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

const (
	maxSchemaBytes = 256 << 10
	maxRules       = 50_000
	maxNesting     = 128  // of schemas, through references too
	maxChoices     = 2000 // properties of an object, or values of an enum or anyOf
)

// SchemaError says why a schema has no grammar. It is the caller's fault.
type SchemaError struct {
	// Path is a JSON pointer to the part of the schema at fault.
	Path string
	// Unsupported is the keyword that cannot be enforced. It is empty if the
	// schema is malformed, admits nothing or is past a limit.
	Unsupported string
	Reason      string
}

func (e *SchemaError) Error() string {
	return fmt.Sprintf("JSON schema at %.200s: %s", e.Path, e.Reason)
}

// preamble has the rules of JSON itself. A surrogate pair is one character, as
// minLength counts them. Whitespace and digits are bounded so that a model cannot run on in them.
const preamble = `ws ::= | " " | "\n" [ \t]{0,40}
hex ::= [0-9a-fA-F]
char ::= [^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" ([0-9a-cA-CefEF] hex hex hex | [dD] [0-7] hex hex | [dD] [89abAB] hex hex "\\u" [dD] [c-fC-F] hex hex))
string-end ::= char* "\""
string ::= "\"" string-end
integer ::= "-"? ("0" | [1-9] [0-9]{0,18})
number ::= integer ("." [0-9]{1,18})? ([eE] [-+]? [0-9]{1,2})?
boolean ::= "true" | "false"
null ::= "null"
comma ::= "," ws
colon ::= ":" " "?
array ::= "[" ws (value (comma value)* ws)? "]"
object ::= "{" ws (string colon value (comma string colon value)* ws)? "}"
value ::= object | array | string | number | boolean | null
`

// JSON returns a grammar, with the root rule "root", for the values that fit
// a schema, or for any object if it is nil. Its error is a *SchemaError.
func JSON(schema json.RawMessage) (string, error) {
	if len(bytes.TrimSpace(schema)) == 0 {
		schema = []byte(`{"type":"object"}`)
	}
	if len(schema) > maxSchemaBytes {
		return "", &SchemaError{Path: "#", Reason: fmt.Sprintf("it has %d bytes, more than %d", len(schema), maxSchemaBytes)}
	}
	root, err := sandbox.FromJSON(schema)
	if err != nil {
		return "", &SchemaError{Path: "#", Reason: err.Error()}
	}
	b := builder{root: root, names: map[string]string{}, repeats: map[repetition]string{}, refs: map[string]string{}, starts: map[string][]string{}}
	top := b.reference("#", "#")
	b.refuseLoops()
	if b.err != nil {
		return "", b.err
	}
	return `root ::= [ \n]{0,2} ` + top + "\n" + b.rules.String() + preamble, nil
}

// rule returns the name of a rule with these alternatives.
func (b *builder) rule(alternatives ...string) string {
	body := strings.Join(alternatives, " | ")
	name, ok := b.names[body]
	if !ok {
		name = fmt.Sprintf("r%d", len(b.names))
		b.names[body] = name
		fmt.Fprintf(&b.rules, "%s ::= %s\n", name, body)
	}
	if len(b.names) > maxRules {
		b.fail("#", "its grammar has more than %d rules", maxRules)
	}
	return name
}

type repetition struct {
	item  string
	n     int64
	exact bool
}

// repeat matches low to high items; a negative high is no bound. GBNF's own
// {m,n} is not used because llama.cpp does not honour counts past 2,000.
func (b *builder) repeat(item string, low, high int64) string {
	if high < 0 {
		return b.count(repetition{item, low, true}) + " " + item + "*"
	}
	return b.count(repetition{item, low, true}) + " " + b.count(repetition{item, high - low, false})
}

// count matches exactly n items, or up to n, in one way only. Large counts are
// halved, which keeps the rules few; small ones are a chain, which is faster to match.
func (b *builder) count(r repetition) string {
	if r.n == 0 || b.err != nil {
		return `""`
	} else if r.n == 1 && r.exact {
		return r.item
	}
	name, ok := b.repeats[r]
	if !ok {
		head := int64(1)
		if r.exact || r.n > 64 {
			head = r.n / 2
		}
		long := b.count(repetition{r.item, head, true}) + " " + b.count(repetition{r.item, r.n - head, r.exact})
		if r.exact {
			name = b.rule(long)
		} else {
			name = b.rule(b.count(repetition{r.item, head - 1, false}), long)
		}
		b.repeats[r] = name
	}
	return name
}

// literal matches text exactly.
func literal(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}
