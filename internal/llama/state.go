package llama

import (
	"errors"
	"fmt"
	"slices"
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

// Checkpoint fills buf, of CheckpointSize, with the part of the state that Truncate
// cannot bring back: recurrent layers and sliding windows.
func (ctx *Context) Checkpoint(buf []byte) {
	c.stateGet(ctx.handle, &buf[0], uintptr(len(buf)), 0, statePartialOnly)
}

// CheckpointSize returns the size of a Checkpoint that is taken now.
func (ctx *Context) CheckpointSize() int { return int(c.stateSize(ctx.handle, 0, statePartialOnly)) }

// Restore goes back to a Checkpoint taken at position n, and reports whether that worked.
func (ctx *Context) Restore(checkpoint []byte, n int) bool {
	return len(checkpoint) > 0 && c.stateSet(ctx.handle, &checkpoint[0], uintptr(len(checkpoint)), 0, statePartialOnly) != 0 && ctx.Truncate(n)
}

// Load replaces the sequence with one in a file of llama.cpp's, which must hold tokens.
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
