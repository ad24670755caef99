package sandbox

// This file replaces the evaluator's operations that cannot be bounded from
// outside, or whose result differs from Python's in a way that reaches prompts.

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/ardanlabs/jinja"
)

// textFilters are those that map can apply, beside our own.
var textFilters = map[string]func(string) string{
	"string": func(s string) string { return s },
	"upper":  strings.ToUpper,
	"lower":  strings.ToLower,
	"trim":   strings.TrimSpace,
}

func (g *guard) ownFilter(name string, args []value) function {
	switch {
	case name == "tojson":
		return toJSON
	case name == "string":
		return func(args []value, _ keywords) (value, error) { return jinja.NewString(str(args[0])), nil }
	case name == "from_json" || name == "fromjson":
		return func(args []value, _ keywords) (value, error) {
			if err := g.spend(int64(len(str(args[0])))); err != nil {
				return undefined, err
			}
			return FromJSON([]byte(str(args[0])))
		}
	case name == "list" && args[0].IsDict():
		return func(args []value, _ keywords) (value, error) {
			return mappingMethod(args[0].AsDict(), "keys", nil), nil
		}
	case name == "map" && len(args) > 1 && args[0].IsList():
		return g.mapFilter
	}
	return nil
}

func (g *guard) mapFilter(args []value, _ keywords) (value, error) {
	var mapped []value
	for _, item := range args[0].AsList().Items {
		var err error
		if f, ok := textFilters[str(args[1])]; ok {
			item = jinja.NewString(f(str(item)))
		} else if item, err = g.apply(str(args[1]), undefined, []value{item}, nil); err != nil {
			return undefined, err
		}
		if _, err := g.made(item); err != nil {
			return undefined, err
		}
		mapped = append(mapped, item)
	}
	return jinja.NewList(mapped), nil
}

func mappingMethod(d *jinja.Dict, name string, args []value) value {
	if name == "get" {
		if v, ok := d.Get(str(arg(args, 0))); ok {
			return v
		} else if len(args) > 1 {
			return args[1]
		}
		return jinja.None()
	}
	items := make([]value, len(d.Keys))
	for i, key := range d.Keys {
		switch name {
		case "keys":
			items[i] = jinja.NewString(key)
		case "values":
			items[i] = d.Data[key]
		default:
			items[i] = jinja.NewList([]value{jinja.NewString(key), d.Data[key]})
		}
	}
	return jinja.NewList(items)
}

// split stops one part past the limit on items, so that the result is refused.
func split(s string, args []value) value {
	var items []value
	if !arg(args, 0).IsString() {
		for field := range strings.FieldsSeq(s) {
			if items = append(items, jinja.NewString(field)); len(items) > maxItems {
				break
			}
		}
		return jinja.NewList(items)
	}
	cuts := int64(maxItems)
	if n := arg(args, 1); n.IsInt() && n.AsInt() >= 0 {
		cuts = min(cuts, n.AsInt())
	}
	for _, part := range strings.SplitN(s, args[0].AsString(), int(cuts)+1) {
		items = append(items, jinja.NewString(part))
	}
	return jinja.NewList(items)
}

var placeholder = regexp.MustCompile(`\{\d*\}`)

// format makes one pass, so braces in an argument stay text.
func format(s string, args []value) value {
	next := 0
	return jinja.NewString(placeholder.ReplaceAllStringFunc(s, func(p string) string {
		i, err := strconv.Atoi(p[1 : len(p)-1])
		if err != nil {
			i = next
			next++
		}
		return str(arg(args, i))
	}))
}

func (g *guard) times(args []value, _ keywords) (value, error) {
	a, b := args[0], args[1]
	if b.IsString() {
		a, b = b, a
	}
	switch {
	case a.IsInt() && b.IsInt():
		return jinja.NewInt(a.AsInt() * b.AsInt()), nil
	case a.IsNumber() && b.IsNumber():
		return jinja.NewFloat(float(a) * float(b)), nil
	case a.IsString() && b.IsInt():
		n := min(max(b.AsInt(), 0), maxValueText+1)
		if err := (size{text: n * int64(len(a.AsString()))}).check(); err != nil {
			return undefined, err
		}
		return g.made(jinja.NewString(strings.Repeat(a.AsString(), int(n))))
	}
	return undefined, errors.New("* needs two numbers, or a string and an integer")
}

func float(v value) float64 {
	if v.IsInt() {
		return float64(v.AsInt())
	}
	return v.AsFloat()
}

func integerRange(args []value, _ keywords) (value, error) {
	bounds := []int64{0, 0, 1}
	if len(args) == 1 {
		args = []value{jinja.NewInt(0), args[0]}
	}
	for i, v := range args {
		if i > 2 || !v.IsInt() {
			return undefined, errors.New("range takes one to three integers")
		}
		bounds[i] = v.AsInt()
	}
	var items []value
	stop, step := bounds[1], bounds[2]
	for i := bounds[0]; len(items) <= maxItems && (step > 0 && i < stop || step < 0 && i > stop); i += step {
		items = append(items, jinja.NewInt(i))
	}
	return jinja.NewList(items), nil
}

func (g *guard) slice(args []value, _ keywords) (value, error) {
	switch v := args[0]; {
	case v.IsString():
		if err := g.spend(4 * int64(len(v.AsString()))); err != nil {
			return undefined, err
		}
		return jinja.NewString(string(sliceOf([]rune(v.AsString()), args[1:]))), nil
	case v.IsList():
		items := sliceOf(v.AsList().Items, args[1:])
		return jinja.NewList(items), g.spend(int64(len(items)) * itemBytes)
	}
	return undefined, nil
}

func sliceOf[T any](all []T, bounds []value) []T {
	n, step := int64(len(all)), int64(1)
	if v := arg(bounds, 2); v.IsInt() && v.AsInt() != 0 {
		step = min(max(v.AsInt(), -n-1), n+1)
	}
	low, high, start, stop := int64(0), n, int64(0), n
	if step < 0 {
		low, high, start, stop = -1, n-1, n-1, -1
	}
	index := func(v value, otherwise int64) int64 {
		if !v.IsInt() {
			return otherwise
		} else if v.AsInt() < 0 {
			return max(v.AsInt()+n, low)
		}
		return min(v.AsInt(), high)
	}
	start, stop = index(arg(bounds, 0), start), index(arg(bounds, 1), stop)
	if step == 1 {
		return append([]T(nil), all[start:max(start, stop)]...)
	}
	var part []T
	for i := start; step > 0 && i < stop || step < 0 && i > stop; i += step {
		part = append(part, all[i])
	}
	return part
}

var (
	directive   = regexp.MustCompile(`%-?.`)
	timeLayouts = map[string]string{
		"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%d": "02", "%-d": "2", "%B": "January", "%b": "Jan",
		"%A": "Monday", "%a": "Mon", "%H": "15", "%I": "03", "%M": "04", "%S": "05", "%p": "PM", "%Z": "MST", "%%": "%",
	}
)

func (g *guard) strftime(args []value, _ keywords) (value, error) {
	pattern := str(arg(args, 0))
	if len(pattern) > 256 {
		return undefined, fmt.Errorf("strftime_now: the format %.20q is too long", pattern)
	}
	return jinja.NewString(directive.ReplaceAllStringFunc(pattern, func(d string) string {
		if layout, ok := timeLayouts[d]; ok {
			return g.now.Format(layout)
		}
		return d
	})), nil
}
