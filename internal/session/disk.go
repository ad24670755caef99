package session

import (
	"cmp"
	"errors"
	"slices"

	"github.com/bigmoe/bigmoe/internal/chat/prompt"
	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/session/statestore"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
	"github.com/bigmoe/bigmoe/internal/sys/paths"
)

// The fewest tokens that are worth a write to the disk, and a read from it.
const worthStoring, worthLoading = 256, 64

// store returns where long prefixes are kept, or nil.
func (c Config) store(e *engine.Engine) *statestore.Store {
	// Routing by the cache must not depend on what an earlier process left behind.
	if c.NoStateStore || c.Only != nil || c.Lossy.NeedsCache() {
		return nil
	}
	s := &statestore.Store{Dir: c.StateDir, Limit: cmp.Or(c.StateLimit, 4<<30)}
	if s.Key, s.KeyV1, s.UntouchedSince = e.StateKeys(); s.Dir == "" {
		var err error
		if s.Dir, err = paths.InCache("states"); err != nil {
			c.Notice("prompts will not be kept across restarts: %v", err)
			return nil
		}
	}
	return s
}

// dueForStoring spaces saves out as a conversation grows, since each writes all of it.
func (h *history) dueForStoring() bool {
	return len(h.tokens)-h.stored >= max(worthStoring, len(h.tokens)/4)
}

// endTurn is called when a request is over.
func (h *history) endTurn() {
	if !h.checkpointed && h.dueForStoring() {
		h.save()
	}
}

// park stores the conversation before it is closed or displaced, and may go back in it, but not before keep.
func (h *history) park(keep int) {
	stored := h.stored
	h.save()
	if len(h.checkpoints) == 0 || h.store == nil {
		return
	}
	// A state that ends in the answer is of no use if the template rewrites that, as most do with reasoning.
	if turn := h.checkpoints[turnSlot].Position; turn >= keep && turn-stored >= worthStoring && turn < len(h.tokens) {
		h.rewind(turn, true)
		h.stored = min(stored, len(h.tokens))
		h.save()
	}
}

// save stores what the history holds, if enough of it is not stored yet.
func (h *history) save() {
	if h.store == nil || len(h.tokens)-h.stored < worthStoring || h.engine.Changed() {
		return
	}
	older := h.store.Entries()
	err := h.store.Put(h.tokens, h.engine.StateSize(), func(path string) error { return h.engine.Save(path, h.tokens) })
	if errors.Is(err, statestore.ErrTooLarge) {
		return
	} else if err != nil {
		if !h.cannotStore {
			h.notice("new prompts will not be kept across restarts while this lasts: %v", machine.NameLimit(err))
		}
		h.cannotStore = true
		return
	}
	h.stored, h.cannotStore = len(h.tokens), false
	for _, e := range older {
		if n := prompt.Shared(e.Tokens, h.tokens); n == len(e.Tokens) && (!h.checkpointed || n == len(h.tokens)) {
			e.Remove() // the new entry can do all that this one could
		}
	}
}

// loadBetter replaces the state with a stored one that covers much more of tokens.
func (h *history) loadBetter(tokens []llama.Token) {
	if h.store == nil || len(tokens)-len(h.tokens) < worthLoading {
		return
	}
	covers := func(e statestore.Entry) int {
		if n := prompt.Shared(e.Tokens, tokens); !h.checkpointed || n == len(e.Tokens) {
			return n
		}
		return 0
	}
	entries := h.store.Entries()
	slices.SortFunc(entries, func(a, b statestore.Entry) int { return covers(b) - covers(a) })
	for _, e := range entries {
		if covers(e)-len(h.tokens) < worthLoading {
			return
		}
		if err := h.load(e); err != nil {
			h.notice("a stored prompt was ignored: %v", err)
			continue
		}
		h.rewind(covers(e), true)
		return
	}
}

func (h *history) load(e statestore.Entry) error {
	path, err := e.Open()
	if err != nil {
		return err
	}
	h.forget(0)
	if err := h.engine.Restore(path, e.Tokens); err != nil {
		e.Remove()
		return err
	}
	h.tokens, h.stored = append(h.tokens, e.Tokens...), len(e.Tokens)
	return nil
}
