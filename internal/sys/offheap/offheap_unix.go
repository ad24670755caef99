//go:build unix

package offheap

import (
	"context"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const anonymous = unix.MAP_ANON | unix.MAP_PRIVATE | unix.MAP_NORESERVE

// Alloc returns size zeroed bytes, in huge pages where the OS has them.
func Alloc(size int64) (Block, error) {
	if size == 0 {
		return Block{}, nil
	}
	slack := int64(0)
	if size >= HugePage {
		slack = HugePage
	}
	mapping, err := unix.Mmap(-1, 0, int(size+slack), unix.PROT_READ|unix.PROT_WRITE, anonymous)
	if err != nil {
		return Block{}, fmt.Errorf("allocate %d bytes: %w", size, err)
	}
	bytes := mapping
	if slack > 0 {
		bytes = mapping[-uintptr(unsafe.Pointer(&mapping[0]))%HugePage:][:size]
		preferHugePages(bytes)
	}
	return Block{Bytes: bytes, free: unmap(mapping)}, nil
}

// Sparse is Alloc for memory of which little may ever be touched, and that in many places.
func Sparse(size int64) (Block, error) {
	mapping, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, anonymous)
	if err != nil {
		return Block{}, fmt.Errorf("allocate %d bytes: %w", size, err)
	}
	return Block{Bytes: mapping, free: unmap(mapping)}, nil
}

// Zero gives whole pages of a Sparse block back to the OS. They read as zeros, and come back one small page at a time.
func Zero(b []byte) {
	if _, err := unix.MmapPtr(-1, 0, unsafe.Pointer(unsafe.SliceData(b)), uintptr(len(b)), unix.PROT_READ|unix.PROT_WRITE, anonymous|unix.MAP_FIXED); err != nil {
		clear(b)
	}
	avoidHugePages(b)
}

// Forbidden returns address space that faults on any access.
func Forbidden(size int64) (Block, error) {
	mapping, err := unix.Mmap(-1, 0, int(max(1, size)), unix.PROT_NONE, anonymous)
	if err != nil {
		return Block{}, fmt.Errorf("reserve %d bytes: %w", size, err)
	}
	return Block{Bytes: mapping, free: unmap(mapping)}, nil
}

// Map maps size bytes of a file from offset, read-only, and reads none of them.
func Map(f *os.File, offset, size int64) (Block, error) {
	skip := offset % int64(os.Getpagesize())
	mapping, err := unix.Mmap(int(f.Fd()), offset-skip, int(skip+size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return Block{}, fmt.Errorf("map %s: %w", f.Name(), err)
	}
	return Block{Bytes: mapping[skip:], free: unmap(mapping)}, nil
}

func unmap(mapping []byte) func() {
	return func() { _ = unix.Munmap(mapping) } // fails only for memory that Mmap did not return
}

// Warm reads a mapped block in, and no more of its file.
func (b *Block) Warm(ctx context.Context) {
	skip := int(uintptr(b.Pointer())) % os.Getpagesize()
	pages := unsafe.Slice((*byte)(unsafe.Add(b.Pointer(), -skip)), skip+len(b.Bytes))
	_ = unix.Madvise(pages, unix.MADV_RANDOM) // no read-ahead past the block
	defer func() { _ = unix.Madvise(pages, unix.MADV_NORMAL) }()
	for piece := range slices.Chunk(pages, 128<<10) { // Linux cuts a larger request short
		_ = unix.Madvise(piece, unix.MADV_WILLNEED)
		if ctx.Err() != nil {
			return
		}
	}
	touch(ctx, pages)
}
