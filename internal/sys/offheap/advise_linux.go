package offheap

import (
	"context"
	"slices"

	"golang.org/x/sys/unix"
)

func preferHugePages(b []byte) {
	_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // a kernel without them is only slower
}

func avoidHugePages(b []byte) { _ = unix.Madvise(b, unix.MADV_NOHUGEPAGE) }

// Populate has the OS back part of a Block with memory now, where it can. It
// leaves the contents alone, so others may be using it.
func Populate(ctx context.Context, b []byte) (done bool) {
	for piece := range slices.Chunk(b, 4*HugePage) {
		if ctx.Err() != nil || unix.Madvise(piece, unix.MADV_POPULATE_WRITE) != nil {
			return false
		}
	}
	return true
}

// Release gives whole pages of a Block back to the OS. They stay usable, with any contents.
func Release(b []byte) { _ = unix.Madvise(b, unix.MADV_DONTNEED) }
