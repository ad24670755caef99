// Package session keeps an engine's context in step with the prompts that it
// is given, computing only what is new.
package session

import (
	"context"
	"errors"

	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/offheap"
	"github.com/bigmoe/bigmoe/internal/prompt"
	"github.com/bigmoe/bigmoe/internal/statestore"
	"github.com/bigmoe/bigmoe/internal/telemetry"
)

// A session keeps a checkpoint at each mark and one after the latest batch.
const (
	systemSlot = iota
	turnSlot
	latestSlot
	// Checkpoints is how many a session keeps.
	Checkpoints
)

// Marks are the positions of a prompt that later prompts are likely to share.
type Marks struct{ System, Turn int }

// Session is the tokens whose state an engine holds.
//
// An attention model can forget any suffix. Recurrent layers and sliding
// windows cannot, so for those the session ends a batch at each mark and
// copies that part of the state, and can go back only to such a checkpoint.
type Session struct {
	engine *engine.Engine
	tokens []llama.Token

	checkpointed bool
	checkpoints  []checkpoint // none for a session that serves one request

	store       *statestore.Store // may be nil
	stored      int               // tokens that the store could bring back
	cannotStore bool              // the last write failed, and the user has been told
	notice      func(string)
}

type checkpoint struct {
	position int // 0 when unused
	state    []byte
	memory   offheap.Buffer // in the Go heap, a checkpoint would let as much garbage pile up
}

// New returns an empty session with as many checkpoints as the engine planned for.
func New(e *engine.Engine, checkpoints int, store *statestore.Store, notice func(string)) *Session {
	s := &Session{engine: e, store: store, notice: notice, checkpointed: e.Model.Recurrent() || e.Model.Window() > 0}
	if s.checkpointed {
		s.checkpoints = make([]checkpoint, checkpoints)
	}
	return s
}

// Close frees the checkpoints.
func (s *Session) Close() {
	for i := range s.checkpoints {
		s.checkpoints[i].memory.Free()
	}
}

// Len returns the number of tokens held.
func (s *Session) Len() int { return len(s.tokens) }

// NeedsMarks reports whether Resume and Prefill use their marks.
func (s *Session) NeedsMarks() bool { return len(s.checkpoints) > 0 }

// Resume goes to the longest prefix of tokens whose state can be had, from
// memory or from disk. At least the last token is left to compute, for its logits.
func (s *Session) Resume(tokens []llama.Token, marks Marks) {
	reusable := tokens[:len(tokens)-1]
	shared := prompt.Shared(s.tokens, reusable)
	if len(s.tokens)-shared >= worthStoring { // another conversation is about to displace this one
		s.park(shared)
	}
	s.rewind(min(shared, len(s.tokens)), true)
	s.loadBetter(reusable)
	s.checkpoint(marks)
}

// Clear empties the session.
func (s *Session) Clear() {
	s.Park()
	s.rewind(0, true)
}

// rewind goes back to position n, or as little before it as the model allows.
// Unless intact, the engine's state is replaced even at n, as it must be after a failed batch.
func (s *Session) rewind(n int, intact bool) {
	if intact && n == len(s.tokens) {
		return
	}
	var best checkpoint
	for _, c := range s.checkpoints {
		if c.position <= n && c.position > best.position {
			best = c
		}
	}
	switch ctx := s.engine.Context; {
	case !s.checkpointed && ctx.Truncate(n):
	case best.position > 0 && ctx.Restore(best.state, best.position):
		n = best.position
	default:
		ctx.Clear()
		n = 0
	}
	s.forget(n)
}

func (s *Session) forget(from int) {
	s.tokens, s.stored = s.tokens[:from], min(s.stored, from)
	for i := range s.checkpoints {
		if s.checkpoints[i].position > from {
			s.checkpoints[i].position = 0
		}
	}
}

func (s *Session) checkpoint(marks Marks) {
	n := len(s.tokens)
	if len(s.checkpoints) == 0 || n == 0 {
		return
	}
	slot := &s.checkpoints[latestSlot]
	switch n {
	case marks.System:
		slot = &s.checkpoints[systemSlot]
	case marks.Turn:
		slot = &s.checkpoints[turnSlot]
	}
	if slot.position == n {
		return
	}
	slot.position, slot.state = n, s.engine.Context.Checkpoint(&slot.memory)
	// A restore packs a window's ring into its first cells, and attention adds up
	// in the order of cells. Going on from the copy gives now the bits that it will give later.
	// Not every model with a window says so.
	s.rewind(n, false)
}

// Prefill computes the next batch of tokens, which the session holds a prefix of.
func (s *Session) Prefill(ctx context.Context, tokens []llama.Token, marks Marks) (telemetry.Step, error) {
	end := s.BatchEnd(tokens, marks)
	batch, outputs := tokens[len(s.tokens):end], 0
	if end == len(tokens) {
		outputs = 1
	}
	step, err := s.extend(ctx, batch, func() (telemetry.Step, error) { return s.engine.Decode(ctx, batch, outputs) })
	if err != nil || end == len(tokens) {
		return step, err
	}
	if s.checkpoint(marks); s.Len() != end { // or the prefill would never end
		return step, errors.New("llama.cpp could not restore a checkpoint of this model")
	}
	if s.checkpointed && (end == marks.System || end == marks.Turn && s.dueForStoring()) { // it cannot be cut back later
		s.save()
	}
	return step, nil
}

// BatchEnd returns the position at which the next Prefill will stop.
func (s *Session) BatchEnd(tokens []llama.Token, marks Marks) int {
	from := len(s.tokens)
	end := min(len(tokens), from+s.engine.Plan.Batch)
	if !s.NeedsMarks() {
		return end
	}
	const worthABatch = 32 // a batch of its own rereads experts, so a few tokens are cheaper to compute again
	if marks.System > from && marks.System >= worthABatch {
		end = min(end, marks.System)
	}
	if marks.Turn > from && marks.Turn >= worthABatch {
		end = min(end, marks.Turn)
	}
	return end
}

// Append computes one generated token.
func (s *Session) Append(ctx context.Context, token llama.Token) (telemetry.Step, error) {
	return s.extend(ctx, []llama.Token{token}, func() (telemetry.Step, error) { return s.engine.Next(ctx, token) })
}

func (s *Session) extend(ctx context.Context, tokens []llama.Token, compute func() (telemetry.Step, error)) (telemetry.Step, error) {
	if err := context.Cause(ctx); err != nil { // nothing to undo
		return telemetry.Step{}, err
	}
	step, err := compute()
	if err != nil {
		s.rewind(len(s.tokens), false)
		return step, err
	}
	step.Position = len(s.tokens)
	s.tokens = append(s.tokens, tokens...)
	return step, nil
}
