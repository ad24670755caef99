package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"
)

type (
	value    = jinja.Value
	keywords = map[string]value
	function = func(args []value, kw keywords) (value, error)
)

var undefined = jinja.Undefined()

var (
	// guardedMethods can cost far more than their receiver's size, or would make it grow.
	guardedMethods = []string{"split", "replace", "format", "strip", "lstrip", "rstrip", "append", "insert", "update"}
	// mappingMethods are hidden, in the evaluator, by a key of the same name.
	mappingMethods = []string{"items", "keys", "values", "get"}
)

// A guard keeps the accounts of one rendering.
type guard struct {
	ctx        context.Context
	now        time.Time
	budget     int64 // bytes left to allocate
	calls      int   // in progress
	namespaces map[*jinja.Dict]bool
	receiver   value // of the method that is being looked up
}

func (g *guard) functions() map[string]value {
	unary := func(f func(value) (value, error)) function {
		return func(args []value, _ keywords) (value, error) { return f(args[0]) }
	}
	scope := map[string]value{}
	for name, f := range map[string]function{
		"__tick":     unary(func(v value) (value, error) { return v, g.spend(0) }),
		"__receiver": unary(func(v value) (value, error) { g.receiver = v; return v, nil }),
		"__made":     unary(g.made),
		"__check":    unary(g.checked),
		"__print":    unary(func(v value) (value, error) { return g.made(jinja.NewString(str(v))) }),
		"__iterate":  unary(g.iterate),
		"__store":    g.store,
		"__call":     g.call,
		"__filter":   g.filter,
		"__method":   g.method,
		"__times":    g.times,
		"__slice":    g.slice,

		"namespace":    g.namespace,
		"range":        integerRange,
		"strftime_now": g.strftime,
		"raise_exception": func(args []value, _ keywords) (value, error) {
			return undefined, &Raised{str(arg(args, 0))}
		},
	} {
		scope[name] = jinja.NewCallable(name, f)
	}
	return scope
}

func arg(args []value, i int) value {
	if i < len(args) {
		return args[i]
	}
	return undefined
}

// spend charges for n bytes, and is where a rendering out of time stops.
func (g *guard) spend(n int64) error {
	if g.ctx.Err() != nil {
		return context.Cause(g.ctx)
	}
	if g.budget -= n; g.budget < 0 {
		return limitf("rendering allocated more than %d MiB beyond %d times its input", baseBudget>>20, budgetPerInput)
	}
	return nil
}

type size struct{ items, text int64 }

func (s size) bytes() int64 { return s.items*itemBytes + s.text }

func (s size) check() error {
	switch {
	case s.text > maxValueText:
		return limitf("a value has more than %d MiB of text", maxValueText>>20)
	case s.items > maxItems:
		return limitf("a value has more than %d items", maxItems)
	}
	return nil
}

// measure returns the size of v written out: a shared part counts each time it appears.
func (g *guard) measure(v value) (size, error) {
	var s size
	err := g.add(&s, v, 0)
	return s, err
}

func (g *guard) add(s *size, v value, depth int) error {
	if depth > maxDepth {
		return limitf("a value nests more than %d deep", maxDepth)
	}
	switch {
	case v.IsString():
		s.text += int64(len(v.AsString()))
	case v.IsCallable():
		s.text += int64(len(v.AsCallable().Name))
	case v.IsList():
		for _, item := range v.AsList().Items {
			s.items++
			if err := g.add(s, item, depth+1); err != nil {
				return err
			}
		}
	case v.IsDict():
		d := v.AsDict()
		if depth > 0 && g.namespaces[d] {
			return errNestedNamespace
		}
		for _, key := range d.Keys {
			s.items++
			s.text += int64(len(key))
			if err := g.add(s, d.Data[key], depth+1); err != nil {
				return err
			}
		}
	}
	return s.check()
}

var errNestedNamespace = errors.New("a namespace cannot be kept inside another value")

func (g *guard) checked(v value) (value, error) {
	_, err := g.measure(v)
	return v, err
}

// made checks a new value and charges for it. Strings inside a list or a
// mapping are shared, not copied, and were paid for when they were made.
func (g *guard) made(v value) (value, error) {
	s, err := g.measure(v)
	if err != nil {
		return v, err
	}
	if !v.IsString() {
		s.text = 0
	}
	return v, g.spend(s.bytes())
}

// iterate charges for the list that a loop makes of a string or a mapping.
func (g *guard) iterate(v value) (value, error) {
	var s size
	switch {
	case v.IsString():
		s.items = int64(len(v.AsString()))
	case v.IsDict():
		s.items = int64(v.AsDict().Len())
	case v.IsList():
		s.items = int64(v.AsList().Len())
	}
	return v, errors.Join(s.check(), g.spend(s.bytes()))
}

func (g *guard) namespace(args []value, kw keywords) (value, error) {
	ns := jinja.NewDict()
	if from := arg(args, 0); from.IsDict() {
		for _, key := range from.AsDict().Keys {
			ns.AsDict().Set(key, from.AsDict().Data[key])
		}
	}
	for key, v := range kw {
		ns.AsDict().Set(key, v)
	}
	g.namespaces[ns.AsDict()] = true
	return ns, g.spend(16 * itemBytes) // the map above keeps it alive
}

// store checks the assignment of args[1] to a field of args[0].
func (g *guard) store(args []value, _ keywords) (value, error) {
	ns, v := args[0], args[1]
	switch {
	case !ns.IsDict() || !g.namespaces[ns.AsDict()]:
		return v, errors.New("only a namespace's fields can be set")
	case v.IsDict() && g.namespaces[v.AsDict()]:
		return v, errNestedNamespace
	}
	// Its fields together must stay small enough to print.
	_, err := g.measure(ns)
	return v, err
}

func (g *guard) call(args []value, kw keywords) (value, error) {
	if !args[0].IsCallable() {
		return undefined, errors.New("the template calls a function or method that does not exist")
	}
	if g.calls++; g.calls > maxDepth {
		return undefined, limitf("macros call each other more than %d deep", maxDepth)
	}
	defer func() { g.calls-- }()
	if args[0].AsCallable().Name == "cycler" { // it hides its arguments from measure
		if _, err := g.made(jinja.NewList(args[1:])); err != nil {
			return undefined, err
		}
	}
	v, err := args[0].AsCallable().Fn(args[1:], kw)
	if err != nil {
		return v, err
	}
	return g.made(v)
}

// filter applies the filter named args[0]; args[1] is the evaluator's, if it has one.
func (g *guard) filter(args []value, kw keywords) (value, error) {
	v, err := g.apply(args[0].AsString(), args[1], args[2:], kw)
	if err != nil {
		return v, err
	}
	return g.made(v)
}

func (g *guard) apply(name string, builtin value, args []value, kw keywords) (value, error) {
	if err := g.foresee(name, args, kw); err != nil {
		return undefined, err
	}
	if f := g.ownFilter(name, args); f != nil {
		return f(args, kw)
	}
	if !builtin.IsCallable() {
		return undefined, fmt.Errorf("the filter %q is not supported", name)
	}
	return builtin.AsCallable().Fn(args, kw)
}

// method guards the attribute args[1], named args[0], of the receiver just noted.
func (g *guard) method(args []value, _ keywords) (value, error) {
	name, attribute, receiver := args[0].AsString(), args[1], g.receiver
	ofMapping := receiver.IsDict() && slices.Contains(mappingMethods, name)
	if !attribute.IsCallable() && !ofMapping {
		return attribute, nil
	}
	return jinja.NewCallable(name, func(args []value, kw keywords) (value, error) {
		switch {
		case ofMapping:
			return mappingMethod(receiver.AsDict(), name, args), nil
		case !receiver.IsString():
			return undefined, fmt.Errorf("a template may not call %s: lists and mappings are read-only", name)
		}
		if err := g.foresee(name, append([]value{receiver}, args...), kw); err != nil {
			return undefined, err
		}
		switch name {
		case "split":
			return split(receiver.AsString(), args), nil
		case "format":
			return format(receiver.AsString(), args), nil
		}
		return attribute.AsCallable().Fn(args, kw)
	}), nil
}

// foresee refuses, before it starts, a filter or method whose one step could
// go far past the limits. args[0] is what it works on.
func (g *guard) foresee(name string, args []value, kw keywords) error {
	var extra int64 // the size of the other arguments
	for _, v := range slices.AppendSeq(slices.Clone(args[1:]), maps.Values(kw)) {
		s, err := g.measure(v)
		if err != nil {
			return err
		}
		extra += s.bytes()
	}
	count := func(part string) int64 {
		if args[0].IsString() {
			return int64(strings.Count(args[0].AsString(), part))
		}
		return int64(strings.Count(args[0].String(), part)) // as the evaluator spells it
	}

	var s size
	switch name {
	case "replace":
		if !arg(args, 1).IsString() || !arg(args, 2).IsString() {
			return errors.New("replace needs two strings")
		}
		s.text = count(args[1].AsString()) * int64(len(args[2].AsString()))
	case "format":
		s.text = count("{") * (extra + itemBytes)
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
	case "trim", "strip", "lstrip", "rstrip":
		s.text = count("") * extra / 64 // each character is looked for in the argument
	case "indent":
		for _, width := range []value{arg(args, 1), kw["width"]} {
			if !width.IsUndefined() && !width.IsInt() {
				return errors.New("the width of indent must be an integer")
			} else if width.IsInt() {
				s.text = max(s.text, (count("\n")+1)*min(max(width.AsInt(), 0), maxValueText+1))
			}
		}
	case "list", "wordcount":
		if args[0].IsString() {
			s.items = count("")
		}
	}
	return s.check()
}
