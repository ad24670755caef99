package sandbox

// Beside the ordinary kind, a jinja.Dict can be one of two things that only
// this package can read. A namespace has Data but no Keys. A compact mapping
// has no Data, and each of its Keys is followed by its value, a string: it
// takes a fifth of the memory, and most of a conversation has that shape.

import (
	"iter"
	"maps"

	"github.com/ardanlabs/jinja"
)

// Compact makes a mapping, for Render and JSON only, of a few keys that are each followed by their value.
func Compact(pairs ...string) jinja.Value {
	v := jinja.NewDict()
	*v.AsDict() = jinja.Dict{Keys: pairs}
	return v
}

func isNamespace(v value) bool {
	return v.IsDict() && v.AsDict().Keys == nil && len(v.AsDict().Data) > 0
}

func (g *guard) namespace(args []value, kw keywords) value {
	ns := jinja.NewDict()
	fields := ns.AsDict().Data
	if from := arg(args, 0); isNamespace(from) {
		maps.Copy(fields, from.AsDict().Data)
	} else if from.IsDict() {
		maps.Insert(fields, entries(from.AsDict()))
	}
	maps.Copy(fields, kw)
	fields[""] = undefined // tells it from an empty mapping
	g.spend(max(mappingBytes, len(fields)*itemBytes))
	return ns
}

func (g *guard) store(ns value, name string, v value) {
	if !isNamespace(ns) {
		failf("only a namespace's fields can be set")
	}
	fields := ns.AsDict().Data
	before := len(fields)
	fields[name] = v
	g.spend((len(fields) - before) * itemBytes)
	g.effects++
}

func length(d *jinja.Dict) int {
	if d.Data == nil {
		return len(d.Keys) / 2
	}
	return len(d.Keys)
}

func entry(d *jinja.Dict, i int) (string, value) {
	if d.Data == nil {
		return d.Keys[2*i], jinja.NewString(d.Keys[2*i+1])
	}
	return d.Keys[i], d.Data[d.Keys[i]]
}

func entries(d *jinja.Dict) iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		for i := 0; i < length(d) && yield(entry(d, i)); i++ {
		}
	}
}

func (g *guard) field(d *jinja.Dict, key string) (value, bool) {
	if d.Data != nil {
		return d.Get(g.scan(key))
	}
	for i := 0; i < len(d.Keys); i += 2 {
		if d.Keys[i] == g.scan(key) {
			return g.word(d.Keys[i+1]), true
		}
	}
	return undefined, false
}

// word is jinja.NewString, but does not allocate each time that a scan of the history reads a role.
func (g *guard) word(s string) value {
	if s == "" || len(s) > bytesPerStep {
		return jinja.NewString(s)
	}
	known := &g.words[(int(s[0])+len(s))%len(g.words)]
	if !known.IsString() || known.AsString() != s {
		*known = jinja.NewString(s)
	}
	return *known
}

// expand makes the compact mappings in a measured value ordinary ones.
func expand(v value) {
	switch {
	case v.IsList():
		for _, item := range v.AsList().Items {
			expand(item)
		}
	case v.IsDict() && v.AsDict().Data == nil:
		d := jinja.NewDict().AsDict()
		for key, v := range entries(v.AsDict()) {
			d.Set(key, v)
		}
		*v.AsDict() = *d
	case v.IsDict():
		for _, item := range v.AsDict().Data {
			expand(item)
		}
	}
}
