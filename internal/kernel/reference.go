package kernel

import (
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// Reference returns ggml's own MUL_MAT_ID as a kernel. It serves every type on every CPU.
func Reference(t llama.Type) Kernel { return reference(t) }

type reference llama.Type

func (r reference) InputBytes(cols int) int {
	return offheap.RoundUp(llama.Type(r).InputType().RowBytes(cols), 64)
}

func (r reference) Quantize(out unsafe.Pointer, in *float32, cols int) {
	llama.Type(r).InputType().ConvertInput(out, in, cols)
}

func (r reference) Multiply(w *Workspace, m Matrix, cells []Cell) {
	t, rows := llama.Type(r), m.To-m.From
	stride, inBytes, outBytes := t.RowBytes(m.Cols), t.InputType().RowBytes(m.Cols), 4*rows
	in, out := cells[0].In, unsafe.Add(cells[0].Out, 4*m.From)
	if len(cells) > 1 {
		in, out = w.In.Reserve(len(cells)*inBytes), w.out.Reserve(len(cells)*outBytes)
		for i, cell := range cells {
			move(unsafe.Add(in, i*inBytes), cell.In, inBytes)
		}
	}
	w.GGML.Apply(llama.OpMulMatID,
		llama.Matrix(llama.F32, out, rows, len(cells), outBytes),
		llama.Matrix(t, unsafe.Add(m.Data, m.From*stride), m.Cols, rows, stride),
		llama.Matrix(t.InputType(), in, m.Cols, len(cells), inBytes))
	if len(cells) > 1 {
		for i, cell := range cells {
			move(unsafe.Add(cell.Out, 4*m.From), unsafe.Add(out, i*outBytes), outBytes)
		}
	}
}

func move(to, from unsafe.Pointer, n int) {
	copy(unsafe.Slice((*byte)(to), n), unsafe.Slice((*byte)(from), n))
}
