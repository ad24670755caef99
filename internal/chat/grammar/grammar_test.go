package grammar

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/llamatest"
)

func quoted(n int) string { return `"` + strings.Repeat("é", n) + `"` }

var accepted = []struct {
	name, schema string
	good, bad    []string
}{
	{"any object", ``,
		[]string{`{}`, "\n\n{\n  \"a\": [1, -2.5e3, null, true, {\"b\": \"\\u00e9\\n🙂\"}]\n}"},
		[]string{`[]`, `{"a":01}`, `{"a":1,}`, `{"a":1`, "{\"a\":\"\n\"}", `{"a":"\ud800"}`, `{} `, "{\n" + strings.Repeat(" ", 41) + "}"}},
	{"any value", `{"title":"x","x-note":1}`, []string{`1`, `"a"`}, []string{`a`}},
	{"optional and required", `{"type":"object","properties":{"z":{"type":"integer"},"a\"\\":{"type":["string","null"]},"m":{"type":"boolean"},"no":false},"required":["a\"\\"]}`,
		[]string{`{"a\"\\":null}`, `{"z": 1, "a\"\\": "x", "m": true}`},
		[]string{`{}`, `{"z":1}`, `{"z":1.5,"a\"\\":null}`, `{,"a\"\\":null}`, `{"a\"\\":null,"no":1}`, `{"a\"\\":null,"m":true,"m":true}`}},
	{"all optional", `{"properties":{"a":{},"b":{}},"additionalProperties":false}`,
		[]string{`{}`, `{"b":1}`, `{"a":1,"b":2}`}, []string{`{,"b":1}`, `{"a":1"b":2}`, `{"c":1}`}},
	{"additional properties", `{"properties":{"ab":{"type":"string"},"]é":{"type":"string"}},"required":["n"],"additionalProperties":{"type":"integer"}}`,
		[]string{`{"n":1}`, `{"ab":"x","n":1,"a":2,"abc":3,"":4}`},
		[]string{`{"n":"x"}`, `{"n":1,"ab":2}`, `{"n":1,"]é":2}`, `{"n":1,"\u0061b":2}`, `{"n":1,"c":"x"}`}},
	{"items", `{"type":"array","items":{"type":"number"},"minItems":2,"maxItems":3.0,"uniqueItems":false}`,
		[]string{`[1,2]`, `[1, 2, 3.5]`}, []string{`[]`, `[1]`, `[1,2,3,4]`, `[1,"2"]`}},
	{"one item at most", `{"maxItems":1}`, []string{`[]`, `[1]`}, []string{`[1,2]`}},
	{"length", `{"type":"string","minLength":2,"maxLength":2}`, []string{`"a\n"`, `"\ud83d\ude42🙂"`}, []string{`"\ud83d\ude42"`, `"abc"`}},
	{"long length", `{"minLength":131,"maxLength":2500}`, []string{quoted(131), quoted(1315), quoted(2500)}, []string{quoted(130), quoted(2501)}},
	{"vast length", `{"maxLength":9007199254740991}`, []string{quoted(0), quoted(100)}, []string{`1`}},
	{"enum", `{"type":["string","object"],"enum":["a\"\n| root",1,{"k":[1]}]}`, []string{`"a\"\n| root"`, `{"k": [1]}`}, []string{`1`, `"a"`}},
	{"const and anyOf", `{"anyOf":[{"const":123456789012345678901234},{"allOf":[{"type":"null"}]}]}`, []string{`123456789012345678901234`, `null`}, []string{`1`}},
	{"recursion", `{"$ref":"#/$defs/a~1node","$defs":{"a/node":{"properties":{"kids":{"items":{"$ref":"#"}}},"required":["kids"]}}}`,
		[]string{`{"kids":[{"kids":[]},{"kids":[{"kids":[]}]}]}`}, []string{`{"kids":[{}]}`}},
}

func TestGrammarsInLlamaCpp(t *testing.T) {
	const validator, notFound = "test-gbnf-validator", 127
	stock := llamatest.Stock(t)
	if exit, ok := errors.AsType[*exec.ExitError](stock.Command(t.Context(), validator).Run()); ok && exit.ExitCode() == notFound && os.Getenv("CI") == "" {
		t.Skip(validator, "is not among the stock tools")
	}
	for _, c := range accepted {
		t.Run(c.name, func(t *testing.T) {
			grammar, err := JSON([]byte(c.schema))
			if err != nil {
				t.Fatal(err)
			}
			write := func(name, text string) string {
				path := filepath.Join(t.TempDir(), name)
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
				return path
			}
			path := write("grammar", grammar)
			for verdict, inputs := range map[string][]string{"is valid": c.good, "is invalid": c.bad} {
				for _, input := range inputs {
					out, err := stock.Command(t.Context(), validator, path, write("input", input)).CombinedOutput()
					if !strings.Contains(string(out), "Input string "+verdict) {
						t.Errorf("%.80s: want %q, got %v, %.300s", input, verdict, err, out)
					}
				}
			}
		})
	}
}

func chainOfReferences(n int) string {
	var defs []string
	for i := range n {
		defs = append(defs, fmt.Sprintf(`"%d":{"items":{"$ref":"#/$defs/%d"}}`, i, i+1))
	}
	return fmt.Sprintf(`{"$ref":"#/$defs/0","$defs":{%s,"%d":{}}}`, strings.Join(defs, ","), n)
}

var refused = []struct{ schema, unsupported, says string }{
	{`{"properties":{"a":{"type":"string","pattern":"^a"}}}`, "pattern", "#/properties/a"},
	{`{"items":{"minimum":0}}`, "minimum", "#/items"},
	{`{"format":"date"}`, "format", ""},
	{`{"oneOf":[{},{}]}`, "oneOf", ""},
	{`{"allOf":[{},{}]}`, "allOf", ""},
	{`{"uniqueItems":true}`, "uniqueItems", ""},
	{`{"items":[{}]}`, "items", ""},
	{`{"enum":["a"],"minLength":2}`, "minLength", "beside enum"},
	{`{"anyOf":[{}],"required":["a"]}`, "required", "beside anyOf"},
	{`{"$ref":"other.json"}`, "$ref", ""},
	{`{"$ref":"#/$defs/a"}`, "", "refers to nothing"},
	{`{"$ref":"#"}`, "", "defined as itself"},
	{`{"anyOf":[{"items":{"$ref":"#/$defs/a"}},{"$ref":"#/$defs/a"}],"$defs":{"a":{"$ref":"#"}}}`, "", "defined as itself"},
	{`{"type":"text"}`, "", "not a type"},
	{`{"type":"string","enum":[1]}`, "", "none of its values"},
	{`{"minItems":2,"maxItems":1}`, "", "greater than"},
	{`{"maxLength":-1}`, "", "not negative"},
	{`{"required":["a"],"additionalProperties":false}`, "", "not allowed"},
	{`false`, "", "nothing fits"},
	{`[]`, "", "must be an object"},
	{`{"type":`, "", "unexpected end"},
	{strings.Repeat(`{"items":`, 70) + "{}" + strings.Repeat("}", 70), "", "64 deep"},
	{chainOfReferences(200), "", "128 deep"},
	{`{"title":"` + strings.Repeat("a", maxSchemaBytes) + `"}`, "", "bytes"},
}

func TestRefusals(t *testing.T) {
	for _, c := range refused {
		_, err := JSON([]byte(c.schema))
		if e, ok := errors.AsType[*SchemaError](err); !ok || e.Unsupported != c.unsupported || !strings.Contains(e.Error(), c.says) {
			t.Errorf("%.80s: got %v, want keyword %q and %q", c.schema, err, c.unsupported, c.says)
		}
	}
}

var (
	terminals = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]|\{\d+,\d+\}`)
	ruleShape = regexp.MustCompile(`^([a-z0-9-]+) ::= [a-z0-9 |()*?-]*$`)
	ruleName  = regexp.MustCompile(`[a-z][a-z0-9-]*`)
)

// Whatever the schema says, it stays inside the terminals of rules that are each defined once.
func FuzzJSON(f *testing.F) {
	for _, c := range accepted {
		f.Add(c.schema)
	}
	for _, c := range refused {
		if len(c.schema) < 1000 {
			f.Add(c.schema)
		}
	}
	f.Fuzz(func(t *testing.T, schema string) {
		grammar, err := JSON([]byte(schema))
		if _, ok := errors.AsType[*SchemaError](err); ok {
			return
		}
		definitions, used := map[string]int{}, []string{"root"}
		for line := range strings.Lines(grammar) {
			bare := terminals.ReplaceAllString(strings.TrimSuffix(line, "\n"), "")
			match := ruleShape.FindStringSubmatch(bare)
			if match == nil || strings.Contains(line, "\x00") {
				t.Fatalf("malformed rule %q", line)
			}
			definitions[match[1]]++
			used = append(used, ruleName.FindAllString(bare, -1)...)
		}
		for _, name := range used {
			if definitions[name] != 1 {
				t.Fatalf("%s is defined %d times (error %v) in\n%s", name, definitions[name], err, grammar)
			}
		}
	})
}
