package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"
)

type (
	value    = jinja.Value
	keywords = map[string]value
)

var undefined = jinja.Undefined()

const (
	// A step is about as much work as looking up a field.
	baseSteps     = 1 << 24
	stepsPerInput = 8 // for each byte
	maxSteps      = 1 << 32
	stepsPerCall  = 8
	bytesPerStep  = 32
	checkEvery    = 1 << 14

	// All that one rendering may allocate. Real templates copy each message
	// several times, hence the part that grows with the input.
	baseBudget     = 128 << 20
	budgetPerInput = 16
	growthPerInput = 8 // of one value: escaping alone can make text six times as long

	itemBytes    = 48 // the cost of one item of a list or mapping
	mappingBytes = 8 * itemBytes
)

// A guard keeps the accounts and the working memory of one rendering.
type guard struct {
	ctx      context.Context
	now      time.Time
	literals []value

	steps, nextCheck, maxSteps int64
	budget                     int64 // bytes left to allocate
	largest                    size  // of one value
	calls                      int   // in progress
	effects                    int   // counts what could outlast a loop's iteration

	output
	stack    []value             // the operands and arguments in use
	growing  [8]*strings.Builder // the texts last added to, the latest first
	up, down []value             // the integers from 0, and the same reversed
	words    [64]value           // short strings lately read from compact mappings
}

// A failure is the panic that ends a rendering.
type failure struct{ error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func failf(format string, args ...any) value { panic(failure{fmt.Errorf(format, args...)}) }

// allow sets the caps by the size of the input.
func (g *guard) allow(vars map[string]value) error {
	g.largest = size{maxItems, maxValueText}
	var all size
	for _, v := range vars {
		var s size
		if err := g.add(&s, v, 0); err != nil {
			return err
		}
		all = size{all.items + s.items, all.text + s.text}
	}
	// Some real templates scan the history once for every turn, hence the square.
	g.maxSteps = min(baseSteps+stepsPerInput*all.bytes()+all.items*all.items/2, maxSteps)
	g.budget = baseBudget + budgetPerInput*all.bytes()
	g.largest = size{maxItems + all.items + all.text, maxValueText + growthPerInput*all.bytes()}
	return nil
}

func (g *guard) step(n int) {
	if g.steps += int64(n); g.steps > g.nextCheck {
		g.checkpoint()
	}
}

func (g *guard) checkpoint() {
	must(context.Cause(g.ctx))
	if g.steps > g.maxSteps {
		must(limitf("rendering took more than %d steps", g.maxSteps))
	}
	g.nextCheck = g.steps + checkEvery
}

// scan charges for reading s, and returns it.
func (g *guard) scan(s string) string {
	g.step(len(s) / bytesPerStep)
	return s
}

// spend charges for allocating n bytes.
func (g *guard) spend(n int) {
	g.step(n / bytesPerStep)
	if g.budget -= int64(n); g.budget < 0 {
		must(limitf("rendering allocated more than %d MiB beyond %d times its input", baseBudget>>20, budgetPerInput))
	}
}

type size struct{ items, text int64 }

func (s size) bytes() int64 { return s.items*itemBytes + s.text }

func (g *guard) check(s size) error {
	switch {
	case s.text > g.largest.text:
		return limitf("a value has more than %d MiB of text", g.largest.text>>20)
	case s.items > g.largest.items:
		return limitf("a value has more than %d items", g.largest.items)
	}
	return nil
}

// reserve checks and charges for a value that is about to be made.
func (g *guard) reserve(items, text int) {
	s := size{int64(items), int64(text)}
	must(g.check(s))
	g.spend(int(s.bytes()))
}

// text charges for a new string.
func (g *guard) text(s string) value {
	g.reserve(0, len(s))
	return jinja.NewString(s)
}

// measure returns the size of v written out: a shared part counts each time it
// appears. It comes before anything that walks a whole value, and charges for the walk.
func (g *guard) measure(v value) (s size) {
	must(g.add(&s, v, 0))
	g.step(int(s.bytes() / bytesPerStep))
	return s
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
	case isNamespace(v): // only through one can a value hold itself
		return errors.New("a namespace cannot be printed, compared or filtered")
	case v.IsDict():
		d := v.AsDict()
		s.items += int64(length(d))
		for _, key := range d.Keys { // with a compact mapping's strings
			s.text += int64(len(key))
			if err := g.add(s, d.Data[key], depth+1); err != nil {
				return err
			}
		}
	}
	return g.check(*s)
}
