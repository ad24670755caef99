package offheap

import (
	"context"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

var prefetchVirtualMemory = windows.NewLazySystemDLL("kernel32.dll").NewProc("PrefetchVirtualMemory")

// Alloc returns size zeroed bytes. They count against the commit limit at once, touched or not.
func Alloc(size int64) (Block, error) {
	if size == 0 {
		return Block{}, nil
	}
	return virtualAlloc(size, windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
}

// Sparse is Alloc for memory of which little may ever be touched, and that in many places.
func Sparse(size int64) (Block, error) { return Alloc(size) }

// Zero gives whole pages of a Sparse block back to the OS. They read as zeros.
func Zero(b []byte) {
	if windows.VirtualFree(address(b), uintptr(len(b)), windows.MEM_DECOMMIT) != nil {
		clear(b)
	} else if _, err := windows.VirtualAlloc(address(b), uintptr(len(b)), windows.MEM_COMMIT, windows.PAGE_READWRITE); err != nil {
		panic(err) // another program took the system's last commit in that moment
	}
}

// Forbidden returns address space that faults on any access.
func Forbidden(size int64) (Block, error) {
	return virtualAlloc(max(1, size), windows.MEM_RESERVE, windows.PAGE_NOACCESS)
}

func virtualAlloc(size int64, kind, protection uint32) (Block, error) {
	base, err := windows.VirtualAlloc(0, uintptr(size), kind, protection)
	if err != nil {
		return Block{}, fmt.Errorf("allocate %d bytes: %w", size, err)
	}
	return Block{Bytes: bytesAt(base, size), free: func() { _ = windows.VirtualFree(base, 0, windows.MEM_RELEASE) }}, nil
}

// Map maps size bytes of a file from offset, read-only, and reads none of them.
func Map(f *os.File, offset, size int64) (Block, error) {
	const granularity = 64 << 10
	section, err := windows.CreateFileMapping(windows.Handle(f.Fd()), nil, windows.PAGE_READONLY, 0, 0, nil)
	if err != nil {
		return Block{}, fmt.Errorf("map %s: %w", f.Name(), err)
	}
	defer windows.CloseHandle(section) // the view keeps it alive
	skip := offset % granularity
	base, err := windows.MapViewOfFile(section, windows.FILE_MAP_READ, uint32((offset-skip)>>32), uint32(offset-skip), uintptr(skip+size))
	if err != nil {
		return Block{}, fmt.Errorf("map %s: %w", f.Name(), err)
	}
	return Block{Bytes: bytesAt(base, skip+size)[skip:], free: func() { _ = windows.UnmapViewOfFile(base) }}, nil
}

// Warm reads a mapped block in.
func (b *Block) Warm(ctx context.Context) {
	for piece := range slices.Chunk(b.Bytes, 16<<20) {
		if ctx.Err() != nil {
			return
		}
		entry := [2]uintptr{address(piece), uintptr(len(piece))} // WIN32_MEMORY_RANGE_ENTRY
		_, _, _ = prefetchVirtualMemory.Call(uintptr(windows.CurrentProcess()), 1, uintptr(unsafe.Pointer(&entry)), 0)
		touch(ctx, piece)
	}
}

// Release gives whole pages of a Block back to the OS. They stay usable, with any contents.
//
// They also stay committed, since committing them again could fail.
func Release(b []byte) {
	_, _ = windows.VirtualAlloc(address(b), uintptr(len(b)), windows.MEM_RESET, windows.PAGE_READWRITE)
	_ = windows.VirtualUnlock(address(b), uintptr(len(b))) // takes pages that are not locked out of the working set
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func bytesAt(address uintptr, size int64) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)
}

// Populate does nothing: only Linux can back memory without writing to it.
func Populate(context.Context, []byte) bool { return false }
