// Package offheap hands out page-aligned memory that the collector ignores, so
// that C and the disk may keep pointers into it.
package offheap

import (
	"context"
	"os"
	"runtime"
	"unsafe"
)

// HugePage is the alignment at which the OS can back memory with huge pages.
const HugePage = 2 << 20

// MaxHardwareBuffer bounds HardwareBuffer: a larger one may be allocated, but not mapped.
const MaxHardwareBuffer = 2047 << 20

// A Block is memory from the OS. It costs nothing until it is touched.
type Block struct {
	Bytes []byte
	free  func()
}

// Free returns the block to the OS. Freeing an empty block does nothing.
func (b *Block) Free() {
	if b.free != nil {
		b.free()
	}
	*b = Block{}
}

// touch reads from every page of b.
func touch(ctx context.Context, b []byte) {
	sum := b[len(b)-1]
	for i := 0; i < len(b) && ctx.Err() == nil; i += os.Getpagesize() {
		sum += b[i]
	}
	runtime.KeepAlive(sum)
}

// Pointer returns the block's first byte.
func (b *Block) Pointer() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b.Bytes)) }

// A Buffer is scratch memory that grows to the largest size asked of it.
type Buffer struct{ block Block }

// Reserve returns at least size bytes. Growing discards the contents. Like
// make, it panics when the OS has no address space left.
func (b *Buffer) Reserve(size int) unsafe.Pointer {
	if size > len(b.block.Bytes) {
		b.Free()
		block, err := Alloc(int64(size + size/2))
		if err != nil {
			panic(err)
		}
		b.block = block
	}
	return b.block.Pointer()
}

// Free returns the memory to the OS. The buffer can be used again.
func (b *Buffer) Free() { b.block.Free() }

// Slice reserves n elements of a type that holds no Go pointers.
func Slice[T any](b *Buffer, n int) []T {
	var element T
	return unsafe.Slice((*T)(b.Reserve(n*int(unsafe.Sizeof(element)))), n)
}

// RoundUp rounds n up to a multiple of unit.
func RoundUp[T ~int | ~int64 | ~uintptr](n, unit T) T { return (n + unit - 1) / unit * unit }
