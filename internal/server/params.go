package server

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// params is a JSON object of a request. Each field must be taken by one of the
// methods: whatever is left over is refused by name, so nothing is ignored by
// accident. A null is an absent field.
type params struct {
	path   string
	fields map[string]json.RawMessage
	*reading
}

type reading struct {
	objects []params
	err     error // the first
}

// readParams hands a checked body to read, and returns the first fault in it.
func readParams(body []byte, read func(params)) error {
	r := &reading{}
	read(r.open("", body))
	for _, p := range r.objects {
		if r.err == nil && len(p.fields) > 0 {
			p.unsupported(fmt.Sprintf("%.100s", slices.Min(slices.Collect(maps.Keys(p.fields)))), "this parameter is not supported")
		}
	}
	return r.err
}

func (r *reading) open(path string, data json.RawMessage) params {
	p := params{path: path, reading: r}
	if r.err != nil || data == nil {
		return p
	}
	if json.Unmarshal(data, &p.fields) != nil {
		r.err = badParameter("invalid_type", path, "must be an object")
	}
	maps.DeleteFunc(p.fields, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	r.objects = append(r.objects, p)
	return p
}

func (p params) pathOf(name string) string { return strings.Trim(p.path+"."+name, ".") }

func (p params) refuse(code, name, format string, args ...any) {
	if p.err == nil {
		p.err = badParameter(code, p.pathOf(name), fmt.Sprintf(format, args...))
	}
}

func (p params) invalid(name, format string, args ...any) {
	p.refuse("invalid_value", name, format, args...)
}

func (p params) unsupported(name, format string, args ...any) {
	p.refuse("unsupported_parameter", name, format, args...)
}

func (p params) has(name string) bool { return p.fields[name] != nil }

func (p params) isString(name string) bool { return p.has(name) && p.fields[name][0] == '"' }

func (p params) require(name string) {
	if !p.has(name) {
		p.refuse("missing_required_parameter", name, "is required")
	}
}

func (p params) raw(name string) json.RawMessage {
	defer delete(p.fields, name)
	return p.fields[name]
}

// get decodes a field, if it is there. kind says what it must be.
func (p params) get(name, kind string, into any) bool {
	data := p.raw(name)
	if data != nil && json.Unmarshal(data, into) != nil {
		p.refuse("invalid_type", name, "must be %s", kind)
		return false
	}
	return data != nil
}

func (p params) text(name string) (text string) {
	p.get(name, "a string", &text)
	return text
}

func (p params) flag(name string) (on bool) {
	p.get(name, "true or false", &on)
	return on
}

// texts reads a string or an array of them.
func (p params) texts(name string) (texts []string) {
	if p.isString(name) {
		return []string{p.text(name)}
	}
	p.get(name, "a string or an array of strings", &texts)
	return texts
}

// choice reads one of the given strings, or "" if the field is absent.
func (p params) choice(name string, choices ...string) string {
	given, text := p.has(name), p.text(name)
	if given && !slices.Contains(choices, text) {
		p.unsupported(name, "%.40q is not supported; use %s", text, strings.Join(choices, ", "))
	}
	return text
}

// number sets into if the field is there. An integer may be written as 5.0.
func number[T int | float64](p params, name string, into *T, low, high T) bool {
	var value float64
	if !p.get(name, "a number", &value) {
		return false
	}
	if value < float64(low) || value > float64(high) {
		p.invalid(name, "must be between %v and %v, not %g", low, high, value)
	} else if *into = T(value); float64(*into) != value {
		p.invalid(name, "must be a whole number, not %g", value)
	}
	return true
}

func (p params) object(name string) params { return p.open(p.pathOf(name), p.raw(name)) }

func (p params) list(name string) []params {
	var items []json.RawMessage
	p.get(name, "an array", &items)
	list := make([]params, len(items))
	for i, item := range items {
		list[i] = p.open(fmt.Sprintf("%s[%d]", p.pathOf(name), i), item)
	}
	return list
}

// ignore takes fields that cannot change the answer.
func (p params) ignore(names ...string) {
	for _, name := range names {
		delete(p.fields, name)
	}
}

// neutral takes a field that we do not implement, if it has the JSON value that asks for nothing.
func (p params) neutral(name, value string) {
	var got, want any
	if p.get(name, "JSON", &got) && (json.Unmarshal([]byte(value), &want) != nil || !reflect.DeepEqual(got, want)) {
		p.unsupported(name, "only %s is supported", value)
	}
}
