package compute

import (
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// GatherRows computes this thread's part of a GET_ROWS whose table is on disk.
// It reads rather than maps, so that a file that shrinks is an error and not a signal.
func GatherRows(b *Batch, node *llama.Tensor, extent graph.Extent, space *kernel.Workspace, thread, threads int) {
	table, ids := node.Src[0], node.Src[1]
	cols, size := int(table.NE[0]), int(table.NB[1])
	const rowAt = 64 // after the index of the only row
	scratch := offheap.Slice[byte](&space.In, rowAt+size)
	clear(scratch[:rowAt])
	for i := thread; i < int(ids.NE[0]) && !b.failed(); i += threads {
		if err := extent.File.ReadCached(scratch[rowAt:], extent.Offset+int64(ids.Int(i, 0))*int64(size)); err != nil {
			b.Fail(err)
			return
		}
		space.GGML.Apply(llama.OpGetRows,
			llama.Matrix(node.Type, node.Row(i, 0), cols, 1, int(node.NB[1])),
			llama.Matrix(table.Type, unsafe.Pointer(&scratch[rowAt]), cols, 1, size),
			llama.Matrix(llama.I32, unsafe.Pointer(&scratch[0]), 1, 1, 4))
	}
}
