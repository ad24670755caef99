package session

import (
	"errors"
	"fmt"

	"github.com/bigmoe/bigmoe/internal/llama"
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
		s.Save()
	}
}

// Save stores what the session holds, if enough of it is not stored yet.
func (s *Session) Save() {
	if s.store == nil || len(s.tokens)-s.stored < worthStoring || s.engine.Unchanged() != nil {
		return
	}
	older, ctx := s.store.Entries(), s.engine.Context
	err := s.store.Put(s.tokens, ctx.StateSize(), func(path string) error { return ctx.Save(path, s.tokens) })
	if errors.Is(err, statestore.ErrTooLarge) {
		return
	} else if err != nil {
		s.notice(fmt.Sprintf("prompts will not be kept across restarts: %v", err))
		s.store = nil
		return
	}
	s.stored = len(s.tokens)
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
	var best statestore.Entry
	covered := 0
	for _, e := range s.store.Entries() {
		n := prompt.Shared(e.Tokens, tokens)
		if n > covered && (!s.checkpointed || n == len(e.Tokens)) {
			best, covered = e, n
		}
	}
	if covered-len(s.tokens) < worthLoading {
		return
	}
	path, err := best.Open()
	if err == nil {
		s.forget(0)
		if err = s.engine.Context.Load(path, best.Tokens); err != nil {
			s.engine.Context.Clear()
			best.Remove()
		}
	}
	if err != nil {
		s.notice(fmt.Sprintf("a stored prompt was ignored: %v", err))
		return
	}
	s.tokens, s.stored = append(s.tokens, best.Tokens...), len(best.Tokens)
	s.rewind(covered, true)
}
