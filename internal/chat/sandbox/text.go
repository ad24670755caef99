package sandbox

// This file converts between values and text: JSON, and what Python prints.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/ardanlabs/jinja"
)

// Mark is a Unicode noncharacter that no value from String or FromJSON holds.
// Put into a template's literals, it tells them from data in the rendering.
const Mark = "\uFDD0"

// Clean replaces Mark and bytes that are not UTF-8 with U+FFFD.
func Clean(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), Mark, "\uFFFD")
}

// String returns the value of Clean(s).
func String(s string) jinja.Value { return jinja.NewString(Clean(s)) }

// FromJSON decodes one JSON value and keeps the order of its keys.
func FromJSON(data []byte) (jinja.Value, error) {
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return undefined, err
	}
	d := decoder{Decoder: json.NewDecoder(bytes.NewReader(data))}
	d.UseNumber()
	return d.value(0)
}

type decoder struct {
	*json.Decoder
	items int
}

// bigNumber starts the name of a callable that stands for a number too large
// for the evaluator, so that its digits survive.
const bigNumber = "#"

func (d *decoder) value(depth int) (value, error) {
	if d.items++; d.items > maxItems || depth > maxDepth {
		return undefined, limitf("JSON has more than %d items or nests more than %d deep", maxItems, maxDepth)
	}
	t, err := d.Token()
	switch t := t.(type) {
	case string:
		return String(t), nil
	case json.Number:
		if v := jinja.FromGoValue(t); v.IsInt() || v.IsFloat() && strings.ContainsAny(t.String(), ".eE") {
			return v, nil
		}
		return jinja.NewCallable(bigNumber+t.String(), func([]value, keywords) (value, error) {
			return undefined, errors.New("a number is not callable")
		}), nil
	case json.Delim:
		list, dict := jinja.NewList(nil), jinja.NewDict()
		for d.More() {
			v, err := d.value(depth + 1)
			if err == nil && t == '{' {
				key := v.AsString()
				v, err = d.value(depth + 1)
				dict.AsDict().Set(key, v)
			} else {
				list.AsList().Append(v)
			}
			if err != nil {
				return undefined, err
			}
		}
		if _, err = d.Token(); t == '{' {
			return dict, err
		}
		return list, err
	}
	return jinja.FromGoValue(t), err
}

// A style says how to write values out.
type style struct {
	python       bool
	comma, colon string
	indent       string // of one level; "" keeps to one line
	sortKeys     bool
	ascii        bool
}

// JSON writes v as Python's json.dumps does.
func JSON(v jinja.Value) string { return style{comma: ", ", colon: ": "}.text(v) }

// Python writes v as Python's repr does.
func Python(v jinja.Value) string { return style{python: true, comma: ", ", colon: ": "}.text(v) }

// str is what {{ v }} prints.
func str(v value) string {
	switch {
	case v.IsString():
		return v.AsString()
	case v.IsUndefined():
		return ""
	}
	return Python(v)
}

func toJSON(args []value, kw keywords) (value, error) {
	s := style{comma: ", ", colon: ": ", sortKeys: kw["sort_keys"].IsTruthy(), ascii: kw["ensure_ascii"].IsTruthy()}
	if n := kw["indent"]; n.IsInt() {
		s.comma, s.indent = ",", strings.Repeat(" ", int(min(max(n.AsInt(), 0), 64)))
	}
	if separators := kw["separators"]; separators.IsList() {
		s.comma, s.colon = str(arg(separators.AsList().Items, 0)), str(arg(separators.AsList().Items, 1))
	}
	return jinja.NewString(s.text(args[0])), nil
}

// text stops soon after the limit on a value's text, so that the result is refused.
func (s style) text(v value) string {
	var b strings.Builder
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
		keys := v.AsDict().Keys
		if s.sortKeys {
			keys = slices.Sorted(slices.Values(keys))
		}
		s.group(b, "{}", len(keys), newline, func(i int, newline string) {
			s.quote(b, keys[i])
			b.WriteString(s.colon)
			s.write(b, v.AsDict().Data[keys[i]], newline)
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
	for i := 0; i < n && b.Len() <= maxValueText; i++ {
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
		case b.Len() > maxValueText:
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
