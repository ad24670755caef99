// Package kernel multiplies quantised weights by activations on one thread,
// with exactly the bits that the loaded ggml would give.
package kernel

//go:generate go run ../../tools/arm64-asm .

import (
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// A Kernel multiplies weights of one type. It is safe for concurrent use.
type Kernel interface {
	// InputBytes returns the room that cols quantised activations need, a multiple of 64.
	InputBytes(cols int) int
	// Quantize converts one row of activations into out, which is 64-byte aligned.
	Quantize(out unsafe.Pointer, in *float32, cols int)
	// Multiply computes rows m.From to m.To of every cell's output. cells must
	// be all that meet these weights in one node: ggml rounds differently from
	// some number of them on.
	Multiply(w *Workspace, m Matrix, cells []Cell)
}

// Matrix is a range of the rows of a contiguous weight matrix. Data is row 0
// and may have any even address.
type Matrix struct {
	Data           unsafe.Pointer
	Cols, From, To int
	// Of a whole dense product, and 0 for an expert. With i8mm, ggml's rounding depends on how it would divide the node.
	Rows, Threads int
}

// RowGroup is the multiple of rows that kernels are fastest at.
const RowGroup = 32

// LeastRows returns the multiple of rows that is worth giving to a thread. A router has few rows, but its floats need no tile.
func LeastRows(t llama.Type) int {
	if isFloat(t) {
		return 4
	}
	return RowGroup
}

// A Cell is one row of quantised activations, and row 0 of its result.
type Cell struct{ In, Out unsafe.Pointer }

// A Workspace is one thread's scratch memory.
type Workspace struct {
	GGML          *llama.Worker
	cells         []Cell // these two are Product's
	own           offheap.Buffer
	In, out, tile offheap.Buffer // In is free between calls of a kernel
	softmax       softmax
}

// NewWorkspace returns a workspace, which must be closed.
func NewWorkspace() *Workspace { return &Workspace{GGML: llama.NewWorker()} }

// Product computes a MUL_MAT for which ForDense has a kernel, on this thread alone. It is for guesses:
// it never takes rows in pairs, so with i8mm its last bits can differ from ggml's.
func (w *Workspace) Product(node *llama.Tensor) {
	const most = 48 // cells at a time, which bounds their memory
	weights, in := node.Src[0], node.Src[1]
	k, m := ForDense(weights, in), Matrix{Data: weights.Data, Cols: int(weights.NE[0]), To: int(weights.NE[1])}
	size, passes := k.InputBytes(m.Cols), (in.Rows()+most-1)/most
	for pass := range passes { // evenly, since a few left over would be rounded differently
		from, to := pass*in.Rows()/passes, (pass+1)*in.Rows()/passes
		room := w.own.Reserve((to - from) * size)
		w.cells = w.cells[:0]
		for i := from; i < to; i++ {
			w.cells = append(w.cells, Cell{In: unsafe.Add(room, (i-from)*size), Out: node.Row(i, 0)})
			k.Quantize(w.cells[i-from].In, (*float32)(in.Row(i, 0)), m.Cols)
		}
		k.Multiply(w, m, w.cells)
	}
}

// Close frees the workspace.
func (w *Workspace) Close() {
	w.GGML.Close()
	w.own.Free()
	w.In.Free()
	w.out.Free()
	w.tile.Free()
}
