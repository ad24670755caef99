package kernel

import (
	"math/rand/v2"
	"slices"
	"sync"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// An Operation computes a whole node that is not a product with weights. It is safe for concurrent use.
type Operation interface {
	// String names it to the user, as "attention avx2". It is empty for one that only moves numbers.
	String() string
	// Compute must be called on each of as many threads as ggml runs the graph on, since rounding may depend on their number.
	Compute(t Thread, node *llama.Tensor)
}

// ForNode returns an operation that has ggml's bits for a node, or nil where ggml should keep it.
func ForNode(node *llama.Tensor) Operation {
	var f form
	switch {
	case attends(node) && node.Src[1].NE[1]%tilePositions == 0 && node.Src[0].NE[1] >= tiledTokens:
		f = promptForm{int(node.Src[1].NE[0]), int(node.Src[2].NE[0])}
	case attends(node) && node.Src[0].NE[1] < tiledTokens:
		f = tokenForm{int(node.Src[1].NE[0]), int(node.Src[2].NE[0])}
	case isDeltaNet(node):
		f = deltaForm{int(node.Src[2].NE[0])}
	case isConvolution(node):
		f = convolutionForm{}
	case joinsColumns(node):
		f = joinForm{}
	case packsRows(node):
		f = packForm{}
	default:
		return nil
	}
	return proven(f)
}

// proven returns the operation that serves a form, or nil.
func proven(f form) Operation {
	chosen, _ := operations.LoadOrStore(f, sync.OnceValue(func() Operation { return prove(f, f.candidates()) }))
	return chosen.(func() Operation)()
}

// operations holds a func() Operation for each form.
var operations sync.Map

// A form is a kind of node that one trial stands for. It must be comparable.
type form interface {
	// candidates are those that this CPU can run, fastest first.
	candidates() []Operation
	// trial returns its i-th problem, or nil after the last. They stand on both sides of the boundaries between ggml's algorithms.
	trial(r *rand.Rand, i int) *nodeTrial
}

// prove returns the first candidate that agrees with ggml on all of a form's trial, if it is fast enough.
func prove(f form, candidates []Operation) Operation { return proveBy(fastEnough, f, candidates) }

func proveBy(accept judge, f form, candidates []Operation) Operation {
	w, random := NewWorkspace(), rand.New(rand.NewPCG(1, 1))
	defer w.Close()
	for i := 0; len(candidates) > 0; i++ {
		p := f.trial(random, i)
		if p == nil {
			if race(accept, f, candidates[0], w) {
				return candidates[0]
			}
			break
		}
		want := p.byGGML(w)
		candidates = slices.DeleteFunc(candidates, func(o Operation) bool { return !slices.EqualFunc(p.by(o, w), want, sameBits) })
		p.close()
	}
	return nil
}

// A nodeTrial is a node with random inputs, laid out as llama.cpp lays them out.
type nodeTrial struct {
	threads int
	node    []llama.Tensor // and then its sources
	memory  [8]offheap.Buffer
	team    Team
	instead func(*llama.Worker) // how ggml computes the node, if that takes several
}

func newNodeTrial(threads int) *nodeTrial {
	p := &nodeTrial{threads: threads}
	p.node = offheap.Slice[llama.Tensor](&p.memory[0], len(p.memory)-1)
	return p
}

// tensor makes the node, for 0, or its source i-1, with nothing between its rows.
func (p *nodeTrial) tensor(i int, t llama.Type, cols, rows, planes int) *llama.Tensor {
	width, made := t.RowBytes(cols), &p.node[i]
	*made = llama.Matrix(t, p.memory[i+1].Reserve(width*rows*planes), cols, rows, width)
	if made.NE[2], made.NB[3] = int64(planes), int64(width*rows*planes); i > 0 {
		p.node[0].Src[i-1] = made
	}
	return made
}

// floats is tensor for floats with a normal distribution.
func (p *nodeTrial) floats(r *rand.Rand, i int, mean, spread float64, cols, rows, planes int) *llama.Tensor {
	t := p.tensor(i, llama.F32, cols, rows, planes)
	for all, k := elements[float32](t), 0; k < len(all); k++ {
		all[k] = float32(mean + spread*r.NormFloat64())
	}
	return t
}

// swapped exchanges two of a tensor's dimensions, and leaves its elements where they are.
func swapped(t *llama.Tensor, a, b int) *llama.Tensor {
	t.NE[a], t.NE[b], t.NB[a], t.NB[b] = t.NE[b], t.NE[a], t.NB[b], t.NB[a]
	return t
}

func elements[T any](t *llama.Tensor) []T {
	return unsafe.Slice((*T)(t.Data), int(t.Bytes())/int(unsafe.Sizeof(*new(T))))
}

// floatsOf returns a row of a tensor of floats.
func floatsOf(t *llama.Tensor, i1, i2 int) []float32 {
	return unsafe.Slice((*float32)(t.Row(i1, i2)), t.NE[0])
}

func (p *nodeTrial) close() {
	p.team.Free()
	for i := range p.memory {
		p.memory[i].Free()
	}
}

func (p *nodeTrial) byGGML(w *Workspace) []float32 {
	if p.instead != nil {
		p.instead(w.GGML)
	} else {
		w.GGML.RunOn(p.threads, p.node[:1])
	}
	return slices.Clone(elements[float32](&p.node[0]))
}

// by runs the threads in turn.
func (p *nodeTrial) by(o Operation, w *Workspace) []float32 {
	out := elements[float32](&p.node[0])
	clear(out)
	for thread := range p.threads {
		o.Compute(Thread{w, thread, p.threads, &p.team, func() {}}, &p.node[0])
	}
	return out
}
