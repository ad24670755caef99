package sandbox

// This file converts between values and text: JSON, and what Python prints.

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unsafe"

	"github.com/ardanlabs/jinja"
	"github.com/tidwall/gjson"
)

// Mark is a Unicode noncharacter that no value from Clean or FromJSON holds.
// Put into a template's literals, it tells them from data in the rendering.
const Mark = "\uFDD0"

// Clean replaces Mark and bytes that are not UTF-8 with U+FFFD.
func Clean(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), Mark, "\uFFFD")
}

// FromJSON decodes one JSON value and keeps the order of its keys.
func FromJSON(data []byte) (jinja.Value, error) { return new(decoder).decode(data) }

// CompactJSON is FromJSON, but makes a small object of strings as Compact does.
// The value shares data's bytes, which must not change while it is in use.
func CompactJSON(data []byte) (jinja.Value, error) { return (&decoder{compact: true}).decode(data) }

type decoder struct {
	compact bool
	items   int
	err     error
}

// bigNumber starts the name of a callable that stands for a number too large
// for a value, so that its digits survive.
const bigNumber = "#"

func (d *decoder) decode(data []byte) (value, error) {
	if !json.Valid(data) {
		return undefined, json.Unmarshal(data, new(json.RawMessage)) // which says why
	}
	text := unsafe.String(unsafe.SliceData(data), len(data))
	if !d.compact {
		text = strings.Clone(text)
	}
	v := d.value(gjson.Parse(text), 0)
	return v, d.err
}

func (d *decoder) value(r gjson.Result, depth int) value {
	if d.items++; d.items > maxItems || depth > maxDepth {
		d.err = limitf("JSON has more than %d items or nests more than %d deep", maxItems, maxDepth)
		return undefined
	}
	switch {
	case r.Type == gjson.String:
		return jinja.NewString(Clean(r.Str))
	case r.Type == gjson.Number:
		if v := jinja.FromGoValue(json.Number(r.Raw)); v.IsInt() || v.IsFloat() && strings.ContainsAny(r.Raw, ".eE") {
			return v
		}
		return jinja.NewCallable(bigNumber+r.Raw, func([]value, keywords) (value, error) {
			return undefined, errors.New("a number is not callable")
		})
	case r.IsArray():
		var items []value
		r.ForEach(func(_, item gjson.Result) bool {
			items = append(items, d.value(item, depth+1))
			return d.err == nil
		})
		return jinja.NewList(items)
	case r.IsObject():
		if pairs, ok := d.fewStrings(r); ok {
			return Compact(pairs...)
		}
		dict := jinja.NewDict()
		r.ForEach(func(key, item gjson.Result) bool {
			dict.AsDict().Set(Clean(key.Str), d.value(item, depth+1))
			return d.err == nil
		})
		return dict
	}
	return jinja.FromGoValue(r.Value())
}

// fewStrings returns the keys and values of an object that is to be compact.
func (d *decoder) fewStrings(object gjson.Result) (_ []string, ok bool) {
	pairs := make([]string, 0, 16)
	if ok = d.compact; ok {
		object.ForEach(func(key, item gjson.Result) bool {
			name := Clean(key.Str)
			if ok = item.Type == gjson.String && len(pairs) < cap(pairs) && !slices.Contains(pairs, name); ok {
				pairs = append(pairs, name, Clean(item.Str))
			}
			return ok
		})
	}
	if !ok {
		return nil, false
	}
	d.items += len(pairs) / 2
	return slices.Clone(pairs), true
}

// A style says how to write values out.
type style struct {
	python       bool
	comma, colon string
	indent       string // of one level; "" keeps to one line
	sortKeys     bool
	ascii        bool

	expected int // a guess at the length
	limit    int // writing stops soon after it, so that the result is refused
}

var (
	jsonStyle   = style{comma: ", ", colon: ": ", limit: math.MaxInt}
	pythonStyle = style{python: true, comma: ", ", colon: ": ", limit: math.MaxInt}
)

// JSON writes v as Python's json.dumps does.
func JSON(v jinja.Value) string { return jsonStyle.text(v) }

// Python writes v as Python's repr does.
func Python(v jinja.Value) string { return pythonStyle.text(v) }

func (s style) text(v value) string {
	var b strings.Builder
	b.Grow(s.expected + len(`""`))
	s.write(&b, v, "\n")
	return b.String()
}

func (s style) write(b *strings.Builder, v value, newline string) {
	switch {
	case v.IsString():
		s.quote(b, v.AsString())
	case v.IsList():
		items := v.AsList().Items
		s.group(b, "[]", len(items), newline, func(i int, newline string) { s.write(b, items[i], newline) })
	case v.IsDict():
		d := v.AsDict()
		if s.sortKeys {
			expand(v)
			d = &jinja.Dict{Keys: slices.Sorted(slices.Values(d.Keys)), Data: d.Data}
		}
		s.group(b, "{}", length(d), newline, func(i int, newline string) {
			key, item := entry(d, i)
			s.quote(b, key)
			b.WriteString(s.colon)
			s.write(b, item, newline)
		})
	case v.IsFloat():
		b.WriteString(formatFloat(v.AsFloat()))
	case v.IsCallable() && strings.HasPrefix(v.AsCallable().Name, bigNumber):
		b.WriteString(v.AsCallable().Name[len(bigNumber):])
	case s.python:
		b.WriteString(v.String())
	case v.IsInt(), v.IsBool():
		b.WriteString(strings.ToLower(v.String()))
	default:
		b.WriteString("null")
	}
}

func (s style) group(b *strings.Builder, brackets string, n int, newline string, item func(int, string)) {
	b.WriteByte(brackets[0])
	inner := newline + s.indent
	for i := 0; i < n && b.Len() <= s.limit; i++ {
		if i > 0 {
			b.WriteString(s.comma)
		}
		if s.indent != "" {
			b.WriteString(inner)
		}
		item(i, inner)
	}
	if s.indent != "" && n > 0 {
		b.WriteString(newline)
	}
	b.WriteByte(brackets[1])
}

var shortEscapes = [' ']string{'\n': `\n`, '\r': `\r`, '\t': `\t`}

func (s style) quote(b *strings.Builder, text string) {
	quote := '"'
	if s.python && (!strings.Contains(text, "'") || strings.Contains(text, `"`)) {
		quote = '\''
	}
	b.WriteRune(quote)
	for _, r := range text {
		switch {
		case b.Len() > s.limit:
			return
		case r == quote || r == '\\':
			b.WriteByte('\\')
			b.WriteRune(r)
		case r < ' ' && shortEscapes[r] != "":
			b.WriteString(shortEscapes[r])
		case r < ' ' || r > '~' && s.ascii:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(b, `\u%04x`, unit)
			}
		default:
			b.WriteRune(r)
		}
	}
	b.WriteRune(quote)
}

func formatFloat(f float64) string {
	if size := math.Abs(f); f != 0 && !(size >= 1e-4 && size < 1e16) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	s := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(s, ".") {
		s += ".0"
	}
	return s
}
