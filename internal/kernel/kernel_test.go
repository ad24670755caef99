package kernel

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

func TestMain(m *testing.M) {
	os.Setenv("BIGMOE_KERNELS", "always")
	llamatest.Main(m)
}

var types = slices.Sorted(maps.Keys(scalesAt))

// matching returns the kernels that must have the bits of the loaded ggml's MUL_MAT_ID.
// Floats are summed differently in each variant, and on arm64 everything may be.
func matching(typ llama.Type) []candidate {
	return slices.DeleteFunc(candidates(typ), func(k candidate) bool {
		if !isFloat(typ) && runtime.GOARCH != "arm64" {
			return false
		}
		trial := newTrial(typ)
		defer trial.close()
		return !trial.agrees(k, asExperts, oneCell)
	})
}

// eachKernel runs a subtest for every kernel that this CPU can run.
func eachKernel(t *testing.T, test func(t *testing.T, typ llama.Type, k Kernel)) {
	if len(candidates(llama.Q4_K)) == 0 {
		t.Skip("no vector kernels for this CPU")
	}
	for _, typ := range types {
		for _, k := range matching(typ) {
			t.Run(k.String(), func(t *testing.T) { test(t, typ, k) })
		}
	}
}

// guarded returns n elements that end gap bytes before a page that faults.
func guarded[T any](t testing.TB, n, gap int) []T {
	size, page := n*int(unsafe.Sizeof(*new(T)))+gap, os.Getpagesize()
	end := offheap.RoundUp(size, page)
	block, err := offheap.Alloc(int64(end + page))
	if err == nil {
		err = forbid(block.Bytes[end:])
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(block.Free)
	return unsafe.Slice((*T)(unsafe.Pointer(&block.Bytes[end-size])), n)
}

// A problem is a product of rows from on.
type problem struct {
	typ              llama.Type
	rows, cols, from int
	weights          []byte
	input            []float32
}

func newProblem(t *testing.T, r *rand.Rand, typ llama.Type, rows, cols, cells, gap int) problem {
	p := problem{typ: typ, rows: rows, cols: cols, weights: guarded[byte](t, rows*typ.RowBytes(cols), gap), input: guarded[float32](t, cells*cols, 0)}
	randomWeights(r, typ, p.weights, usualScale)
	randomInput(r, p.input)
	return p
}

func (p problem) String() string {
	return fmt.Sprintf("rows %d to %d, %d columns, %d cells", p.from, p.rows, p.cols, len(p.input)/p.cols)
}

// solve gives each cell an output with a margin, all filled beforehand so that a stray write shows.
func (p problem) solve(t *testing.T, w *Workspace, k Kernel) []float32 {
	n, size := len(p.input)/p.cols, k.InputBytes(p.cols)
	output, quantized := guarded[float32](t, n*(p.rows+RowGroup), 0), guarded[byte](t, n*size, 0)
	for i := range output {
		output[i] = -1234
	}
	copy(quantized, bytes.Repeat([]byte{0x5a}, len(quantized)))
	cells := make([]Cell, n)
	for i := range cells {
		cells[i] = Cell{In: unsafe.Pointer(&quantized[i*size]), Out: unsafe.Pointer(&output[(n-1-i)*(p.rows+RowGroup)])}
		k.Quantize(cells[i].In, &p.input[i*p.cols], p.cols)
	}
	k.Multiply(w, Matrix{Data: unsafe.Pointer(&p.weights[0]), Cols: p.cols, From: p.from, To: p.rows}, cells)
	return output
}

func (p problem) check(t *testing.T, w *Workspace, k Kernel, what string) {
	t.Helper()
	got, want := p.solve(t, w, k), p.solve(t, w, referenceFor(p.typ, k))
	for i := range want {
		if !sameBits(got[i], want[i]) {
			t.Fatalf("%s, %v: row %d is %x, and ggml's %x", what, p, i%(p.rows+RowGroup), got[i], want[i])
		}
	}
}

// referenceFor returns ggml's product, unless k follows a sum that the loaded ggml may be built without.
func referenceFor(typ llama.Type, k Kernel) Kernel {
	if special, ok := k.(interface{ reference() Kernel }); ok {
		return special.reference()
	}
	return Reference(typ)
}

func newWorkspace(t *testing.T) *Workspace {
	w := NewWorkspace()
	t.Cleanup(w.Close)
	return w
}

func TestShapes(t *testing.T) {
	eachKernel(t, func(t *testing.T, typ llama.Type, k Kernel) {
		r, w := rand.New(rand.NewPCG(1, uint64(typ))), newWorkspace(t)
		counts := []int{33, 193, 400}
		for n := range 21 {
			counts = append(counts, 1+n, 1+n%tiledCells)
		}
		unit := max(typ.BlockLen(), 32)
		if testing.Short() { // for emulators
			for cells := 1; cells < 10; cells++ {
				p := newProblem(t, r, typ, 9+r.IntN(16), unit*(1+cells%4), cells, 0)
				p.from = r.IntN(4)
				p.check(t, w, k, "random")
			}
			return
		}
		for _, cells := range counts {
			p := newProblem(t, r, typ, 1+r.IntN(100), unit*(1+r.IntN(2304/unit)), cells, r.IntN(2)*2*r.IntN(32))
			p.from = r.IntN(2) * r.IntN(p.rows)
			p.check(t, w, k, "random")
		}
		for _, cells := range []int{1, 5, 9} {
			newProblem(t, r, typ, 35, 28672, cells, 0).check(t, w, k, "long rows")
			empty := newProblem(t, r, typ, 3, 256, cells, 0)
			empty.from = empty.rows
			if slices.ContainsFunc(empty.solve(t, w, k), func(x float32) bool { return x != -1234 }) {
				t.Errorf("an empty range of rows wrote to %d cells", cells)
			}
		}
	})
}

func TestExtremes(t *testing.T) {
	fixed := func(half uint16, exponent uint8) scaleSource {
		return func(*rand.Rand) (uint16, uint8) { return half, exponent }
	}
	scales := map[string]scaleSource{
		"usual": usualScale, "any": anyScale, "zero": fixed(0, 0), "negative zero": fixed(0x8000, 1),
		"denormal": fixed(1, 2), "huge": fixed(0xfbff, 255), "infinite": fixed(0x7c00, 254),
	}
	sign := func(r *rand.Rand) float32 { return float32(1 - 2*r.IntN(2)) }
	inputs := map[string]func(r *rand.Rand, i int, x float32) float32{
		"usual":         func(_ *rand.Rand, _ int, x float32) float32 { return x },
		"zero":          func(r *rand.Rand, _ int, _ float32) float32 { return 0 * sign(r) },
		"zero blocks":   func(_ *rand.Rand, i int, x float32) float32 { return x * float32(i/256%2) },
		"constant":      func(_ *rand.Rand, i int, _ float32) float32 { return float32(i/256%2*2 - 1) },
		"opposite":      func(_ *rand.Rand, i int, _ float32) float32 { return float32(min(i%256, 1)*2 - 1) },
		"signed maxima": func(_ *rand.Rand, _ int, x float32) float32 { return max(-2, min(x, 2)) },
		"ties": func(r *rand.Rand, i int, _ float32) float32 {
			return sign(r) * max(float32(r.IntN(127))+0.5, float32(i%32/31*127))
		},
		"denormal": func(_ *rand.Rand, _ int, x float32) float32 { return x * 1e-41 },
		"tiny":     func(_ *rand.Rand, _ int, x float32) float32 { return x * 1.3e-37 },
		"huge":     func(_ *rand.Rand, _ int, x float32) float32 { return x * 1e37 },
		"any":      func(r *rand.Rand, _ int, x float32) float32 { return x * float32(math.Ldexp(1, r.IntN(60)-45)) },
	}
	eachKernel(t, func(t *testing.T, typ llama.Type, k Kernel) {
		w := newWorkspace(t)
		for _, cells := range []int{2, 5, 9} { // on both sides of each kind's change to tiles
			r := rand.New(rand.NewPCG(2, uint64(typ)))
			p := newProblem(t, r, typ, RowGroup+1, 768, cells, 0)
			usual := slices.Clone(p.input)
			for _, scale := range slices.Sorted(maps.Keys(scales)) {
				randomWeights(r, typ, p.weights, scales[scale])
				for row, quants := range []byte{0x00, 0xff, 0x80, 0x7f, 0x77, 0x88} {
					setQuants(typ, p.weights[row*typ.RowBytes(p.cols):][:typ.RowBytes(p.cols)], quants)
				}
				for _, input := range slices.Sorted(maps.Keys(inputs)) {
					for i := range p.input {
						p.input[i] = inputs[input](r, i, usual[i])
					}
					p.check(t, w, k, scale+" scales, "+input+" input")
				}
			}
		}
	})
}

// setQuants sets every byte but the blocks' own scales.
func setQuants(typ llama.Type, weights []byte, value byte) {
	for i := range weights {
		at := i % typ.RowBytes(typ.BlockLen())
		if typ == llama.IQ1_M && at > 48 && at%2 == 1 {
			weights[i] = weights[i]&0xf0 | value&0x0f
		} else if !slices.Contains(scalesAt[typ], at&^1) && (typ != llama.MXFP4 || at != 0) {
			weights[i] = value
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	eachKernel(t, func(t *testing.T, typ llama.Type, k Kernel) {
		p := newProblem(t, rand.New(rand.NewPCG(3, 3)), typ, 256, 1024, 20, 0)
		want := p.solve(t, newWorkspace(t), referenceFor(typ, k))
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() {
				if !slices.EqualFunc(p.solve(t, newWorkspace(t), k), want, sameBits) {
					t.Error("the result differs from ggml's")
				}
			})
		}
		all.Wait()
	})
}

func TestNoAllocations(t *testing.T) {
	eachKernel(t, func(t *testing.T, typ llama.Type, k Kernel) {
		p, w := newProblem(t, rand.New(rand.NewPCG(4, 4)), typ, 40, 512, 9, 0), newWorkspace(t)
		var room offheap.Buffer
		defer room.Free()
		cells, m := makeCells(k, &room, p.input, p.cols, make([]float32, 9*p.rows)), Matrix{Data: unsafe.Pointer(&p.weights[0]), Cols: p.cols, To: p.rows}
		if n := testing.AllocsPerRun(5, func() {
			ForExperts(typ, 1)
			ForExperts(llama.Q8_K, 1)
			forDense(typ, 9)
			k.Quantize(cells[0].In, &p.input[0], p.cols)
			k.Multiply(w, m, cells[:1])
			k.Multiply(w, m, cells)
		}); n > 0 {
			t.Errorf("%v allocations", n)
		}
	})
}

// rerun runs tests in a process of their own, since ggml is loaded and configured once.
func rerun(t *testing.T, tests, setting string) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", "^("+tests+")$")
	cmd.Env = append(os.Environ(), setting)
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS")) {
		t.Fatalf("with %s: %v\n%s", setting, err, out)
	}
}

func TestAgainstGGMLForAVX2(t *testing.T) {
	if runtime.GOARCH != "amd64" || len(candidates(llama.Q4_K)) == 0 || llama.CPUVariant() == "haswell" || llama.CPUVariant() == "built-in" {
		t.Skip("no other build of ggml to compare with")
	}
	rerun(t, "TestShapes|TestExtremes|TestFloat.*|TestEveryKernelPassesItsTrial", "BIGMOE_CPU_VARIANT=haswell")
}
