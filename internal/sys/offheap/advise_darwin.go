package offheap

import (
	"context"
	"unsafe"

	"golang.org/x/sys/unix"
)

func preferHugePages([]byte) {}

// Release gives whole pages of a Block back to the OS. They stay usable, with any contents.
//
// New pages are mapped over them. After MADV_DONTNEED they would still count as ours, and after
// MADV_FREE_REUSABLE they would not count again when used.
func Release(b []byte) {
	_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(unsafe.SliceData(b)), uintptr(len(b)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_FIXED)
}

// Populate does nothing: only Linux can back memory without writing to it.
func Populate(context.Context, []byte) bool { return false }
