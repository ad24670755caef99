package kernel

import (
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

func forDense(typ llama.Type, cells int) Kernel {
	return forShape(typ, shape{rows: trialRows, cols: trialCols, cells: cells})
}

func forShape(typ llama.Type, s shape) Kernel {
	weights, in := llama.Matrix(typ, nil, s.cols, s.rows, typ.RowBytes(s.cols)), llama.Matrix(llama.F32, nil, s.cols, s.cells, 4*s.cols)
	return ForDense(&weights, &in)
}

// onlyOnX86 skips what rests on its ggml: one way to round for each type, and tiles.
func onlyOnX86(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("not x86")
	}
}

func TestEveryKernelPassesItsTrial(t *testing.T) {
	onlyOnX86(t)
	eachKernel(t, func(t *testing.T, typ llama.Type, k Kernel) {
		if referenceFor(typ, k) != Reference(typ) {
			return
		}
		c := choose(typ, []candidate{k.(candidate)})
		for r := range regimes {
			maybeSgemm := typ == llama.IQ4_NL && r > oneCell
			if c.experts[r] != k || c.dense[r] != k && !maybeSgemm {
				t.Errorf("with %v: %s for experts, %s for dense weights", trialShapes[r], Name(c.experts[r]), Name(c.dense[r]))
			}
		}
	})
}

func TestTheFastestKernelIsChosen(t *testing.T) {
	onlyOnX86(t)
	for _, typ := range append([]llama.Type{llama.Q8_K}, types...) {
		want := "ggml"
		if found := matching(typ); len(found) > 0 {
			want = found[0].String()
		}
		for _, cells := range []int{1, 2, 7, 8, 512} {
			experts, dense := ForExperts(typ, cells), forDense(typ, cells)
			if experts == nil || Name(experts) != want || Name(dense) != want || (dense == nil) != (want == "ggml") {
				t.Errorf("%v, %d cells: %s for experts and %s for dense weights, want %s", typ, cells, Name(experts), Name(dense), want)
			}
		}
	}
}

// flawed is ggml's kernel with the last bit of one result wrong at one number of cells.
type flawed struct {
	Kernel
	cells int
}

func (flawed) String() string { return "flawed" }

func (f flawed) Multiply(w *Workspace, m Matrix, cells []Cell) {
	f.Kernel.Multiply(w, m, cells)
	if len(cells) == f.cells {
		last := (*float32)(unsafe.Add(cells[len(cells)-1].Out, 4*(m.To-1)))
		*last = math.Float32frombits(math.Float32bits(*last) ^ 1)
	}
}

func TestAWrongKernelStepsAside(t *testing.T) {
	const typ = llama.Q5_K // whose dense products round as its experts do, in every build
	right := flawed{Reference(typ), 0}
	for _, cells := range []int{1, 2, 7, 8, trialCells} {
		wrong := flawed{Reference(typ), cells}
		for _, next := range []Kernel{nil, right} {
			list := []candidate{wrong}
			if next != nil {
				list = append(list, right)
			}
			c := choose(typ, list)
			for r := range regimes {
				var experts, dense Kernel = wrong, wrong
				if r >= regimeOf(cells) {
					experts = next
				}
				if r == regimeOf(cells) {
					dense = next
				}
				if c.experts[r] != experts || c.dense[r] != dense {
					t.Errorf("wrong at %d cells, asked for %v: got %#v and %#v, want %#v and %#v", cells, trialShapes[r], c.experts[r], c.dense[r], experts, dense)
				}
			}
		}
	}
}

// Told not to tile, ggml differs from our batches in the order of additions alone.
func TestKernelsStepAsideWhenGGMLDoesNotTile(t *testing.T) {
	onlyOnX86(t)
	if len(candidates(llama.Q4_K)) == 0 {
		t.Skip("no vector kernels for this CPU")
	}
	if os.Getenv("GGML_CPU_TILED_MM") != "0" {
		rerun(t, t.Name(), "GGML_CPU_TILED_MM=0")
		return
	}
	for _, typ := range types {
		if typ.BlockLen() != 256 || len(candidates(typ)) == 0 {
			continue
		}
		if ForExperts(typ, 8) != Reference(typ) || forDense(typ, 8) != nil {
			t.Errorf("%v: ours multiplies 8 cells", typ)
		}
		if ForExperts(typ, 7) == Reference(typ) || forDense(typ, 7) == nil {
			t.Errorf("%v: ggml multiplies 7 cells", typ)
		}
	}
}

// The trial has a few shapes. What it chose must hold for the others too, however ggml divides them among threads.
func TestDenseProductsOfAnyShape(t *testing.T) {
	rounds := 40
	if testing.Short() {
		rounds = 6
	}
	for _, typ := range []llama.Type{llama.Q4_K, llama.Q5_K, llama.Q6_K, llama.Q8_0, llama.MXFP4, llama.IQ4_NL, llama.F32, llama.F16} {
		r, trial := rand.New(rand.NewPCG(6, uint64(typ))), newTrial(typ)
		defer trial.close()
		for range rounds {
			s := shape{rows: 2*(1+r.IntN(36)) - r.IntN(8)/7, cols: 512, cells: 2*(1+r.IntN(26)) - r.IntN(8)/7, threads: 1 + r.IntN(4)}
			k, weights := forShape(typ, s), trial.weights.Reserve(0)
			if k == nil {
				continue
			}
			want := slices.Clone(trial.byGGML(asDense, s, weights))
			got, input := make([]float32, len(want)), offheap.Slice[float32](&trial.input, s.cells*s.cols)
			cells, cut := makeCells(k, &trial.quantized, input, s.cols, got), r.IntN(s.rows)
			for _, rows := range [][2]int{{0, cut}, {cut, s.rows}} {
				k.Multiply(trial.w, Matrix{Data: weights, Cols: s.cols, From: rows[0], To: rows[1], Rows: s.rows, Threads: s.threads}, cells)
			}
			if !slices.EqualFunc(got, want, sameBits) {
				t.Errorf("%s differs from ggml for %+v", Name(k), s)
			}
		}
	}
}
