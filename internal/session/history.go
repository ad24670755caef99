package session

import (
	"context"
	"errors"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/prompt"
	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/session/statestore"
)

// A history keeps a checkpoint at each mark and one after the latest batch.
const (
	systemSlot = iota
	turnSlot
	latestSlot
	checkpoints
)

// marks are the positions of a prompt that later prompts are likely to share.
type marks struct{ System, Turn int }

// A history is the tokens whose state an engine holds. Only the request whose turn it is uses it.
//
// An attention model can forget any suffix. Recurrent layers and sliding
// windows cannot, so for those the history ends a batch at each mark and
// copies that part of the state, and can go back only to such a checkpoint.
type history struct {
	engine *engine.Engine
	batch  int
	tokens []llama.Token

	checkpointed bool
	checkpoints  []engine.Checkpoint // none for a session that serves one request

	store       *statestore.Store // may be nil
	stored      int               // tokens that the store could bring back
	cannotStore bool              // the last write failed, and the user has been told
	notice      func(format string, args ...any)
}

// newHistory returns an empty history, which must be closed, for an engine that was opened with config.
func newHistory(e *engine.Engine, config engine.Config, store *statestore.Store) *history {
	h := &history{engine: e, batch: e.Info().Plan.Batch, store: store, notice: config.Notice, checkpointed: e.NeedsCheckpoints()}
	if h.checkpointed {
		h.checkpoints = make([]engine.Checkpoint, config.Checkpoints)
	}
	return h
}

func (h *history) close() {
	for i := range h.checkpoints {
		h.checkpoints[i].Free()
	}
}

func (h *history) len() int { return len(h.tokens) }

// needsMarks reports whether resume and prefill use their marks.
func (h *history) needsMarks() bool { return len(h.checkpoints) > 0 }

// resume goes to the longest prefix of tokens whose state can be had, from
// memory or from disk. At least the last token is left to compute, for its logits.
func (h *history) resume(tokens []llama.Token, at marks) {
	reusable := tokens[:len(tokens)-1]
	shared := prompt.Shared(h.tokens, reusable)
	if len(h.tokens)-shared >= worthStoring { // another conversation is about to displace this one
		h.park(shared)
	}
	h.rewind(min(shared, len(h.tokens)), true)
	h.loadBetter(reusable)
	h.checkpoint(at)
}

// clear empties the history.
func (h *history) clear() {
	h.park(0)
	h.rewind(0, true)
}

// rewind goes back to position n, or as little before it as the model allows.
// Unless intact, the engine's state is replaced even at n, as it must be after a failed batch.
func (h *history) rewind(n int, intact bool) {
	if intact && n == len(h.tokens) {
		return
	}
	var best engine.Checkpoint
	for _, c := range h.checkpoints {
		if c.Position <= n && c.Position > best.Position {
			best = c
		}
	}
	h.forget(h.engine.Rewind(n, best))
}

func (h *history) forget(from int) {
	h.tokens, h.stored = h.tokens[:from], min(h.stored, from)
	for i := range h.checkpoints {
		if h.checkpoints[i].Position > from {
			h.checkpoints[i].Position = 0
		}
	}
}

func (h *history) checkpoint(at marks) {
	n := len(h.tokens)
	if len(h.checkpoints) == 0 || n == 0 {
		return
	}
	slot := &h.checkpoints[latestSlot]
	switch n {
	case at.System:
		slot = &h.checkpoints[systemSlot]
	case at.Turn:
		slot = &h.checkpoints[turnSlot]
	}
	if slot.Position == n {
		return
	}
	h.engine.Checkpoint(slot, n)
	// A restore packs a window's ring into its first cells, and attention adds up
	// in the order of cells. Going on from the copy gives now the bits that it will give later.
	// Not every model with a window says so.
	h.rewind(n, false)
}

// prefill computes the next batch of tokens, which the history holds a prefix of.
func (h *history) prefill(ctx context.Context, tokens []llama.Token, at marks) (base.Step, error) {
	end := h.batchEnd(tokens, at)
	batch, outputs := tokens[len(h.tokens):end], 0
	if end == len(tokens) {
		outputs = 1
	}
	step, err := h.extend(ctx, batch, func() (base.Step, error) { return h.engine.Decode(ctx, batch, outputs) })
	if err != nil || end == len(tokens) {
		return step, err
	}
	if h.checkpoint(at); h.len() != end { // or the prefill would never end
		return step, errors.New("llama.cpp could not restore a checkpoint of this model")
	}
	if h.checkpointed && (end == at.System || end == at.Turn && h.dueForStoring()) { // it cannot be cut back later
		h.save()
	}
	return step, nil
}

// batchEnd returns the position at which the next prefill will stop.
func (h *history) batchEnd(tokens []llama.Token, at marks) int {
	from := len(h.tokens)
	end := min(len(tokens), from+h.batch)
	if !h.needsMarks() {
		return end
	}
	const worthABatch = 32 // a batch of its own rereads experts, so a few tokens are cheaper to compute again
	if at.System > from && at.System >= worthABatch {
		end = min(end, at.System)
	}
	if at.Turn > from && at.Turn >= worthABatch {
		end = min(end, at.Turn)
	}
	return end
}

// append computes one generated token.
func (h *history) append(ctx context.Context, token llama.Token) (base.Step, error) {
	return h.extend(ctx, []llama.Token{token}, func() (base.Step, error) { return h.engine.Next(ctx, token) })
}

func (h *history) extend(ctx context.Context, tokens []llama.Token, compute func() (base.Step, error)) (base.Step, error) {
	if err := context.Cause(ctx); err != nil { // nothing to undo
		return base.Step{}, err
	}
	step, err := compute()
	if err != nil {
		h.rewind(len(h.tokens), false)
		return step, err
	}
	step.Position = len(h.tokens)
	h.tokens = append(h.tokens, tokens...)
	return step, nil
}
