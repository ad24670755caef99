package llama

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// Clear forgets the sequence.
func (ctx *Context) Clear() {
	// A stopped batch may have left NaNs, which masking does not hide, so the memory is zeroed too.
	c.memoryClear(c.memory(ctx.handle), true)
}

// Truncate forgets the sequence from position n on, and reports whether the model can.
func (ctx *Context) Truncate(n int) bool {
	return c.memoryRemove(c.memory(ctx.handle), 0, int32(n), -1)
}

// Checkpoint overwrites memory with the part of the state that Truncate cannot
// bring back: recurrent layers and sliding windows.
func (ctx *Context) Checkpoint(memory *offheap.Buffer) []byte {
	size := c.stateSize(ctx.handle, 0, statePartialOnly)
	buf := offheap.Slice[byte](memory, int(size))
	return buf[:c.stateGet(ctx.handle, unsafe.SliceData(buf), size, 0, statePartialOnly)]
}

// Restore goes back to a Checkpoint taken at position n, and reports whether that worked.
func (ctx *Context) Restore(checkpoint []byte, n int) bool {
	return len(checkpoint) > 0 && c.stateSet(ctx.handle, &checkpoint[0], uintptr(len(checkpoint)), 0, statePartialOnly) != 0 && ctx.Truncate(n)
}

// StateSize returns about how many bytes Save would write.
func (ctx *Context) StateSize() int64 { return int64(c.stateSize(ctx.handle, 0, 0)) }

// Save writes the whole state of the sequence, which holds tokens, to a file.
func (ctx *Context) Save(path string, tokens []Token) error {
	size, err := explained(func() uintptr { return c.stateSave(ctx.handle, path, 0, &tokens[0], uintptr(len(tokens))) })
	if info, statErr := os.Stat(path); err == nil && statErr == nil && info.Size() < int64(size) { // it does not check its last write
		err = io.ErrShortWrite
	}
	if err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	return nil
}

// Load replaces the sequence with a saved one, which must hold tokens.
// llama.cpp trusts the file. After an error the context needs Clear.
func (ctx *Context) Load(path string, tokens []Token) error {
	found, n := make([]Token, len(tokens)), uintptr(0)
	_, err := explained(func() uintptr { return c.stateLoad(ctx.handle, path, 0, &found[0], uintptr(len(found)), &n) })
	if err == nil && !slices.Equal(found[:n], tokens) {
		err = errors.New("it holds other tokens")
	}
	if err != nil {
		return fmt.Errorf("load %s: %w", path, err)
	}
	return nil
}
