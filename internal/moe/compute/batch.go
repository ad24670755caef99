// Package compute computes the nodes that were taken over, on ggml's own threads, as their weights arrive.
package compute

import (
	"sync/atomic"

	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// A Batch is the failure of the running batch, if any. Any goroutine may use it once Begin has returned.
type Batch struct {
	ctx *llama.Context
	err atomic.Pointer[error]
}

// Begin forgets the batch before.
func (b *Batch) Begin(ctx *llama.Context) {
	b.ctx = ctx
	b.err.Store(nil)
}

// Fail stops the batch.
func (b *Batch) Fail(err error) {
	b.ctx.Abort(true) // first, so that no node runs on the output of one that gave up
	b.err.CompareAndSwap(nil, &err)
}

// Err returns the first failure.
func (b *Batch) Err() error {
	if err := b.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (b *Batch) failed() bool { return b.err.Load() != nil }

// A Thread is the scratch memory that one compute thread alone uses.
type Thread struct {
	*kernel.Workspace
	rows offheap.Buffer
}

// Close frees it.
func (t *Thread) Close() {
	t.Workspace.Close()
	t.rows.Free()
}
