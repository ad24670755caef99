package gotemplate

// This file has the values that templates see, with the names that Ollama gives their fields. Tools, their parts and arguments print as JSON.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// A Message is one of .Messages.
type Message struct {
	Role, Content, Thinking string
	ToolName, ToolCallID    string
	ToolCalls               []Call
	Images                  []string // always none
}

// A Call is one of a message's .ToolCalls.
type Call struct {
	ID       string
	Function struct {
		Index     int
		Name      string
		Arguments object[any]
	}
}

// NewCall takes its arguments as a JSON object.
func NewCall(id string, index int, name, arguments string) Call {
	c := Call{ID: id}
	c.Function.Index, c.Function.Name, c.Function.Arguments = index, name, object[any]{}
	decoder := json.NewDecoder(strings.NewReader(arguments))
	decoder.UseNumber()
	_ = decoder.Decode(&c.Function.Arguments) // the conversation has been checked
	return c
}

// Tools is .Tools.
type Tools []Tool

// A Tool is one of them.
type Tool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string     `json:"name"`
	Description string     `json:"description"`
	Parameters  parameters `json:"parameters"`
}

type parameters struct {
	Schema
	Type string // which is a list in the schemas inside
}

// NewTool takes its parameters as a JSON Schema.
func NewTool(name, description, schema string) Tool {
	return Tool{"function", function{name, description, parameters{readSchema(gjson.Parse(schema)), "object"}}}
}

// A Schema prints whole, though it has fields only for the keywords that Ollama's has.
type Schema struct {
	Type        types
	Description string
	Properties  object[Schema]
	Required    []string
	AnyOf       []Schema
	Enum        []any
	Items, Defs any

	source string
}

func readSchema(v gjson.Result) Schema {
	s := Schema{source: v.Raw, Description: v.Get("description").Str, Properties: object[Schema]{}, Items: v.Get("items").Value(), Defs: v.Get("$defs").Value()}
	s.Enum, _ = v.Get("enum").Value().([]any)
	for _, one := range v.Get("type").Array() {
		s.Type = append(s.Type, one.Str)
	}
	for _, one := range v.Get("required").Array() {
		s.Required = append(s.Required, one.Str)
	}
	for _, one := range v.Get("anyOf").Array() {
		s.AnyOf = append(s.AnyOf, readSchema(one))
	}
	for key, one := range v.Get("properties").Map() {
		s.Properties[key] = readSchema(one)
	}
	return s
}

var typeScriptNames = map[string]string{
	"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null", "array": "any[]", "object": "Record<string, any>",
}

func (s Schema) typeScript() string {
	var union []string
	for _, one := range s.AnyOf {
		union = append(union, one.typeScript())
	}
	if union == nil {
		for _, one := range s.Type {
			union = append(union, cmp.Or(typeScriptNames[one], "any"))
		}
	}
	return cmp.Or(strings.Join(union, " | "), "any")
}

// MarshalJSON returns the schema as it was given.
func (s Schema) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(s.source, "{}")), nil }

type object[T any] map[string]T

// types are printed without brackets if there is one.
type types []string

func (t types) String() string {
	if len(t) < 2 {
		return strings.Join(t, "")
	}
	return fmt.Sprint([]string(t))
}

func (t types) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

func (t Tools) String() string     { return asJSON(t) }
func (t Tool) String() string      { return asJSON(t) }
func (f function) String() string  { return asJSON(f) }
func (s Schema) String() string    { return asJSON(s) }
func (o object[T]) String() string { return asJSON(o) }

func asJSON(v any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // only a complex number has no JSON
	return strings.TrimSuffix(b.String(), "\n")
}
