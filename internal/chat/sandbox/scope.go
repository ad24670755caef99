package sandbox

import "github.com/ardanlabs/jinja"

// A scope numbers the variables that a template, a macro or a loop's body sets.
type scope struct {
	parent *scope
	slots  map[string]int
	isLoop bool
}

func (s *scope) declare(name string) int {
	if _, ok := s.slots[name]; !ok {
		s.slots[name] = len(s.slots)
	}
	return s.slots[name]
}

// A frame holds a scope's variables while it runs.
type frame struct {
	*guard
	parent    *frame
	variables []variable
	read      bool // since the loop's iteration began

	items []value // of a loop
	index int
}

type variable struct {
	value value
	isSet bool
}

func (s *scope) enter(g *guard, parent *frame) *frame {
	g.step(stepsPerCall + len(s.slots))
	return &frame{guard: g, parent: parent, variables: make([]variable, len(s.slots))}
}

func (f *frame) set(slot int, v value) { f.variables[slot] = variable{v, true} }

// A reference is a use of a variable.
type reference struct {
	name  string
	from  *scope
	slots []int // in each scope, outwards; -1 where that never sets it
}

// resolve waits for the whole template, since a macro can use a name that is set after it.
func (r *reference) resolve() {
	for s := r.from; s != nil; s = s.parent {
		if _, ok := s.slots[r.name]; ok || s.parent == nil {
			r.slots = append(r.slots, s.declare(r.name))
		} else {
			r.slots = append(r.slots, -1)
		}
	}
}

func (r *reference) lookUp(f *frame) value {
	f.step(len(r.slots) / 4)
	for _, slot := range r.slots {
		if slot >= 0 && f.variables[slot].isSet {
			f.read = true
			return f.variables[slot].value
		}
		f = f.parent
	}
	return undefined
}

// loopFields are those of the variable "loop".
var loopFields = map[string]func(*frame) value{
	"index":     func(f *frame) value { return f.integer(f.index + 1) },
	"index0":    func(f *frame) value { return f.integer(f.index) },
	"revindex":  func(f *frame) value { return f.integer(len(f.items) - f.index) },
	"revindex0": func(f *frame) value { return f.integer(len(f.items) - f.index - 1) },
	"length":    func(f *frame) value { return f.integer(len(f.items)) },
	"first":     func(f *frame) value { return jinja.NewBool(f.index == 0) },
	"last":      func(f *frame) value { return jinja.NewBool(f.index == len(f.items)-1) },
	"previtem":  func(f *frame) value { return arg(f.items, f.index-1) },
	"nextitem":  func(f *frame) value { return arg(f.items, f.index+1) },
	"cycle": func(f *frame) value {
		index := f.index
		return callable("cycle", func(args []value, _ keywords) value { return arg(args, index%max(len(args), 1)) })
	},
}

// wholeLoop is the variable "loop" itself, for a template that hands it on.
func wholeLoop(f *frame) value {
	f.spend(2 * mappingBytes)
	loop := jinja.NewDict()
	for name, field := range loopFields {
		loop.AsDict().Set(name, field(f))
	}
	return loop
}
