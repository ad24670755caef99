package moe

import (
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/offheap"
)

// gatherRows computes this thread's part of a GET_ROWS whose table is on disk.
// It reads rather than maps, so that a file that shrinks is an error and not a signal.
func (s *Seam) gatherRows(node *llama.Tensor, thread, threads int) {
	table, ids := node.Src[0], node.Src[1]
	extent, cols, size := s.Tables[table], int(table.NE[0]), int(table.NB[1])
	const rowAt = 64 // after the index of the only row, which stays zero
	scratch := offheap.Slice[byte](&s.rows[thread], rowAt+size)
	for i := thread; i < int(ids.NE[0]) && !s.failed(); i += threads {
		if err := extent.File.ReadCached(scratch[rowAt:], extent.Offset+int64(ids.Int(i, 0))*int64(size)); err != nil {
			s.Fail(err)
			return
		}
		s.spaces[thread].GGML.Apply(llama.OpGetRows,
			llama.Matrix(node.Type, node.Row(i, 0), cols, 1, int(node.NB[1])),
			llama.Matrix(table.Type, unsafe.Pointer(&scratch[rowAt]), cols, 1, size),
			llama.Matrix(llama.I32, unsafe.Pointer(&scratch[0]), 1, 1, 4))
	}
}
