package sandbox

// This file calls the Jinja module's filters, which know nothing of our caps.

import (
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/ardanlabs/jinja"
)

var borrowings sync.Map // by name

// borrowed returns one of the module's variables, which it shows only to a template.
// Its filters are among them, with the prefix "__filter_".
func borrowed(name string) (v value) {
	if known, ok := borrowings.Load(name); ok {
		return known.(value)
	}
	keep := callable("keep", func(args []value, _ keywords) value { v = args[0]; return undefined })
	if t, err := jinja.Compile("{{ keep(" + name + ") }}"); err == nil {
		if _, err := t.RenderValues(map[string]value{"keep": keep}); err == nil && v.IsCallable() {
			borrowings.Store(name, v)
		}
	}
	return v
}

// lend readies a value for the module's code, and charges for that to read all of it.
func (g *guard) lend(v value) size {
	s := g.measure(v)
	g.step(stepsPerCall + int(4*s.items+s.text/8))
	expand(v)
	return s
}

func (g *guard) borrow(name string, args []value, kw keywords) value {
	var filter value
	if len(name) < 32 && strings.Trim(name, letters) == "" { // map takes the name from data
		filter = borrowed("__filter_" + name)
	}
	if !filter.IsCallable() {
		failf("the filter %.40q is not supported", name)
	}
	g.lend(args[0])
	var extra int64
	for _, v := range slices.AppendSeq(slices.Clone(args[1:]), maps.Values(kw)) {
		extra += g.lend(v).bytes()
	}
	must(g.check(g.foresee(name, args, kw, extra)))
	v := g.call(filter, args, kw)
	switch {
	case v.IsString() && args[0].IsString() && v.AsString() == args[0].AsString():
		return args[0]
	case v.IsString():
		g.reserve(0, len(v.AsString()))
	case v.IsList():
		v.AsList().Items = slices.Clip(v.AsList().Items) // the spare room can be another list's
		g.reserve(max(v.AsList().Len(), g.length(args[0])), 0)
	}
	return v
}

// foresee bounds the work of a filter whose one step could go far past the
// limits. extra is the size of its arguments after the first.
func (g *guard) foresee(name string, args []value, kw keywords, extra int64) (s size) {
	count := func(part string) int64 {
		if args[0].IsString() {
			return int64(strings.Count(args[0].AsString(), part))
		}
		return int64(strings.Count(args[0].String(), part)) // as the module spells it
	}
	switch name {
	case "replace":
		if !arg(args, 1).IsString() || !arg(args, 2).IsString() {
			failf("replace needs two strings")
		}
		s.text = count(args[1].AsString()) * int64(len(args[2].AsString()))
	case "join", "select", "reject", "selectattr", "rejectattr", "map":
		if args[0].IsList() {
			s.text = int64(args[0].AsList().Len()) * extra
		}
	case "sort", "max", "min": // each comparison tries to read both strings as numbers
		if args[0].IsList() {
			s.items = 16 * int64(args[0].AsList().Len())
			for _, item := range args[0].AsList().Items {
				if item.IsString() {
					s.text = max(s.text, s.items*int64(len(item.AsString())))
				}
			}
		}
	case "indent":
		for _, width := range []value{arg(args, 1), kw["width"]} {
			if !width.IsUndefined() && !width.IsInt() {
				failf("the width of indent must be an integer")
			} else if width.IsInt() {
				s.text = max(s.text, (count("\n")+1)*min(max(width.AsInt(), 0), g.largest.text+1))
			}
		}
	case "wordcount":
		s.items = count("")
	}
	g.step(int(min(8*s.items+s.text/8, math.MaxInt32)))
	return s
}
