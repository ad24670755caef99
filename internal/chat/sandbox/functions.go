package sandbox

import (
	"regexp"
	"slices"

	"github.com/ardanlabs/jinja"
)

func callable(name string, do func([]value, keywords) value) value {
	return jinja.NewCallable(name, func(args []value, kw keywords) (value, error) { return do(args, kw), nil })
}

func (g *guard) call(function value, args []value, kw keywords) value {
	if !function.IsCallable() {
		failf("the template calls a function or method that does not exist")
	}
	if g.calls++; g.calls > maxDepth {
		must(limitf("macros call each other more than %d deep", maxDepth))
	}
	g.step(stepsPerCall)
	g.effects++ // a joiner or a cycler remembers its calls
	v, err := function.AsCallable().Fn(args, kw)
	must(err)
	g.calls--
	return v
}

// global returns the function that every template knows by this name, if there is one.
func (g *guard) global(name string) value {
	switch name {
	case "namespace":
		return callable(name, g.namespace)
	case "range":
		return callable(name, g.integerRange)
	case "strftime_now":
		return callable(name, g.strftime)
	case "raise_exception":
		return callable(name, func(args []value, _ keywords) value { panic(failure{&Raised{g.str(arg(args, 0))}}) })
	case "dict", "joiner", "cycler":
		return callable(name, func(args []value, kw keywords) value {
			g.spend(mappingBytes + len(kw)*itemBytes + int(g.lend(jinja.NewList(args)).bytes()))
			return g.call(borrowed(name), args, kw)
		})
	}
	return undefined
}

// countTo makes g.up and g.down hold at least n integers.
func (g *guard) countTo(n int) {
	if n <= len(g.up) {
		return
	}
	must(g.check(size{items: int64(n)}))
	n = max(n, 2*len(g.up))
	g.spend(n * itemBytes)
	for g.up = slices.Grow(g.up, n-len(g.up)); len(g.up) < n; {
		g.up = append(g.up, jinja.NewInt(int64(len(g.up))))
	}
	g.down = nil
}

// integer is jinja.NewInt, but does not allocate each time that a scan of the history reads its index.
func (g *guard) integer(n int) value {
	g.countTo(n + 1)
	return g.up[n]
}

// integerRange takes constant time for a run of indices, which templates ask for once a turn.
func (g *guard) integerRange(args []value, _ keywords) value {
	bounds := [3]int64{0, 0, 1}
	if len(args) == 1 {
		args = []value{jinja.NewInt(0), args[0]}
	}
	for i, v := range args {
		if i > 2 || !v.IsInt() {
			failf("range takes one to three integers")
		}
		bounds[i] = v.AsInt()
	}
	start, stop, step := bounds[0], bounds[1], bounds[2]
	switch {
	case step == 1 && 0 <= start && start < stop && stop <= maxItems:
		g.countTo(int(stop))
		return jinja.NewList(g.up[start:stop:stop])
	case step == -1 && -1 <= stop && stop < start && start < maxItems:
		if g.countTo(int(start) + 1); g.down == nil {
			g.down = slices.Clone(g.up)
			slices.Reverse(g.down)
		}
		last := int64(len(g.down) - 1)
		return jinja.NewList(slices.Clip(g.down[last-start : last-stop]))
	}
	var items []value
	for i := start; step > 0 && i < stop || step < 0 && i > stop; i += step {
		must(g.check(size{items: int64(len(items))}))
		g.spend(itemBytes)
		items = append(items, jinja.NewInt(i))
	}
	return jinja.NewList(items)
}

var (
	directive   = regexp.MustCompile(`%-?.`)
	timeLayouts = map[string]string{
		"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%d": "02", "%-d": "2", "%B": "January", "%b": "Jan",
		"%A": "Monday", "%a": "Mon", "%H": "15", "%I": "03", "%M": "04", "%S": "05", "%p": "PM", "%Z": "MST", "%%": "%",
	}
)

func (g *guard) strftime(args []value, _ keywords) value {
	pattern := g.str(arg(args, 0))
	if len(pattern) > 256 {
		failf("strftime_now: the format %.20q is too long", pattern)
	}
	g.step(stepsPerCall * len(pattern))
	return g.text(directive.ReplaceAllStringFunc(pattern, func(d string) string {
		if layout, ok := timeLayouts[d]; ok {
			return g.now.Format(layout)
		}
		return d
	}))
}
