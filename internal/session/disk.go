package session

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/machine"
	"github.com/bigmoe/bigmoe/internal/prompt"
	"github.com/bigmoe/bigmoe/internal/statestore"
)

// The fewest tokens that are worth a write to the disk, and a read from it.
const worthStoring, worthLoading = 256, 64

// dueForStoring spaces saves out as a conversation grows, since each writes all of it.
func (s *Session) dueForStoring() bool {
	return len(s.tokens)-s.stored >= max(worthStoring, len(s.tokens)/4)
}

// EndTurn is called when a request is over.
func (s *Session) EndTurn() {
	if !s.checkpointed && s.dueForStoring() {
		s.save()
	}
}

// Park stores the conversation before it is closed or displaced, and may go back in it.
func (s *Session) Park() { s.park(0) }

// park is Park for a session that must keep its first tokens.
func (s *Session) park(keep int) {
	stored := s.stored
	s.save()
	if len(s.checkpoints) == 0 || s.store == nil {
		return
	}
	// A state that ends in the answer is of no use if the template rewrites that, as most do with reasoning.
	if turn := s.checkpoints[turnSlot].position; turn >= keep && turn-stored >= worthStoring && turn < len(s.tokens) {
		s.rewind(turn, true)
		s.stored = min(stored, len(s.tokens))
		s.save()
	}
}

// save stores what the session holds, if enough of it is not stored yet.
func (s *Session) save() {
	if s.store == nil || len(s.tokens)-s.stored < worthStoring || s.engine.Unchanged() != nil {
		return
	}
	older, ctx := s.store.Entries(), s.engine.Context
	err := s.store.Put(s.tokens, ctx.StateSize(), func(path string) error { return ctx.Save(path, s.tokens) })
	if errors.Is(err, statestore.ErrTooLarge) {
		return
	} else if err != nil {
		if !s.cannotStore {
			s.notice(fmt.Sprintf("new prompts will not be kept across restarts while this lasts: %v", machine.NameLimit(err)))
		}
		s.cannotStore = true
		return
	}
	s.stored, s.cannotStore = len(s.tokens), false
	for _, e := range older {
		if n := prompt.Shared(e.Tokens, s.tokens); n == len(e.Tokens) && (!s.checkpointed || n == len(s.tokens)) {
			e.Remove() // the new entry can do all that this one could
		}
	}
}

// loadBetter replaces the state with a stored one that covers much more of tokens.
func (s *Session) loadBetter(tokens []llama.Token) {
	if s.store == nil || len(tokens)-len(s.tokens) < worthLoading {
		return
	}
	covers := func(e statestore.Entry) int {
		if n := prompt.Shared(e.Tokens, tokens); !s.checkpointed || n == len(e.Tokens) {
			return n
		}
		return 0
	}
	entries := s.store.Entries()
	slices.SortFunc(entries, func(a, b statestore.Entry) int { return covers(b) - covers(a) })
	for _, e := range entries {
		if covers(e)-len(s.tokens) < worthLoading {
			return
		}
		if err := s.load(e); err != nil {
			s.notice(fmt.Sprintf("a stored prompt was ignored: %v", err))
			continue
		}
		s.rewind(covers(e), true)
		return
	}
}

func (s *Session) load(e statestore.Entry) error {
	path, err := e.Open()
	if err != nil {
		return err
	}
	s.forget(0)
	if err := s.engine.Context.Load(path, e.Tokens); err != nil {
		s.engine.Context.Clear()
		e.Remove()
		return err
	}
	s.tokens, s.stored = append(s.tokens, e.Tokens...), len(e.Tokens)
	return nil
}
