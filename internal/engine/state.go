package engine

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// A Checkpoint is a copy of the part of the state that cannot be cut back. It must be freed.
type Checkpoint struct {
	Position int // 0 when unused
	state    []byte
	memory   offheap.Buffer // in the Go heap, it would let as much garbage pile up
}

// Free returns its memory to the OS.
func (c *Checkpoint) Free() { c.memory.Free() }

// NeedsCheckpoints reports whether the model can go back only to a checkpoint, as with recurrent layers or a sliding window.
func (e *Engine) NeedsCheckpoints() bool { return e.model.Recurrent() || e.model.Window() > 0 }

// Checkpoint overwrites c with the present state, which is of position tokens.
func (e *Engine) Checkpoint(c *Checkpoint, position int) {
	c.Position, c.state = position, e.context.Checkpoint(&c.memory)
}

// Rewind goes back to position n if the model can, or else to c, or else to the start, and returns where it is.
func (e *Engine) Rewind(n int, c Checkpoint) int {
	switch {
	case !e.NeedsCheckpoints() && e.context.Truncate(n):
		return n
	case c.Position > 0 && e.context.Restore(c.state, c.Position):
		return c.Position
	}
	e.Clear()
	return 0
}

// Clear forgets every token.
func (e *Engine) Clear() { e.context.Clear() }

// StateSize returns about how many bytes Save would write.
func (e *Engine) StateSize() int64 { return e.context.StateSize() }

// Save writes the state, which is of tokens, to a file.
func (e *Engine) Save(path string, tokens []llama.Token) error { return e.context.Save(path, tokens) }

// Restore replaces the state with one of tokens that Save wrote. After an error the engine holds nothing.
func (e *Engine) Restore(path string, tokens []llama.Token) error {
	err := e.context.Load(path, tokens)
	if err != nil {
		e.Clear()
	}
	return err
}

// StateKeys names all that a saved state depends on: now, and as version 1 of the store did,
// which holds only where untouchedSince says that the files are older than the state.
func (e *Engine) StateKeys() (key, keyV1 string, untouchedSince func(time.Time) bool) {
	hash := func(identity []string) string { // the context's length decides how some models scale positions
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, identity, llama.Version(), llama.CPUVariant(), e.plan.Context, e.lossy().ExpertsUsed)))
	}
	return hash(e.files.Identity()), hash(e.files.IdentityV1()), e.files.UntouchedSince
}
