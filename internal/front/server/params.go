package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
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
	fields map[string]view
	*reading
}

// A view is a JSON value where it lies in the body, which a json.RawMessage would copy at every depth.
type view []byte

func (v *view) UnmarshalJSON(data []byte) error {
	*v = data
	return nil
}

type reading struct {
	objects []params
	err     error // the first
}

// readParams hands a checked body to read, and returns the first fault in it.
func readParams(body []byte, read func(params)) error {
	r := &reading{}
	read(r.open("", body))
	if r.forget(0); len(r.objects) > 0 {
		p := r.objects[0]
		p.unsupported(fmt.Sprintf("%.100s", slices.Min(slices.Collect(maps.Keys(p.fields)))), "this parameter is not supported")
	}
	return r.err
}

// forget drops the objects from that index on, all of which have been read, but for the first that has a field left over.
func (r *reading) forget(from int) {
	r.objects = r.objects[:from+len(slices.DeleteFunc(r.objects[from:], func(p params) bool { return len(p.fields) == 0 }))]
	r.objects = slices.Delete(r.objects, min(from+1, len(r.objects)), len(r.objects))
}

func (r *reading) open(path string, data view) params {
	p := params{path: path, reading: r}
	if r.err != nil || data == nil {
		return p
	}
	if json.Unmarshal(data, &p.fields) != nil {
		r.err = badParameter("invalid_type", path, "must be an object")
	}
	maps.DeleteFunc(p.fields, func(_ string, value view) bool { return string(value) == "null" })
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

// raw returns a copy, which may outlive the body.
func (p params) raw(name string) json.RawMessage { return bytes.Clone(p.take(name)) }

func (p params) take(name string) view {
	defer delete(p.fields, name)
	return p.fields[name]
}

// get decodes a field, if it is there. kind says what it must be.
func (p params) get(name, kind string, into any) bool {
	data := p.take(name)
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

func (p params) object(name string) params { return p.open(p.pathOf(name), p.take(name)) }

// list yields the objects of an array. Each must be read before the next, so that only one is in memory.
func (p params) list(name string) iter.Seq[params] {
	return func(yield func(params) bool) {
		var items []view
		p.get(name, "an array", &items)
		from := len(p.objects)
		for i, item := range items {
			if p.err != nil || !yield(p.open(fmt.Sprintf("%s[%d]", p.pathOf(name), i), item)) {
				return
			}
			p.forget(from)
		}
	}
}

// isEmptyList reports whether a field is [].
func (p params) isEmptyList(name string) bool {
	rest, isList := bytes.CutPrefix(p.fields[name], []byte("["))
	return isList && bytes.TrimSpace(rest)[0] == ']'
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
	const longest = 1024 // with any white space; a longer value is not worth its memory
	if len(p.fields[name]) > longest || p.get(name, "JSON", &got) && (json.Unmarshal([]byte(value), &want) != nil || !reflect.DeepEqual(got, want)) {
		p.unsupported(name, "only %s is supported", value)
	}
}
