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
)

const (
	// The fewest tokens that are worth a write to the disk, and a read from it.
	worthStoring, worthLoading = 256, 64
	// rowsAtATime bounds what a long prompt loses to a crash.
	rowsAtATime = 1024
)

// store returns where long prefixes are kept, or nil.
func (c Config) store(e *engine.Engine) *statestore.Store {
	// Routing by the cache must not depend on what an earlier process left behind.
	if !c.reuses() || c.NoStateStore || c.Lossy.NeedsCache() {
		return nil
	}
	folder, err := statestore.FolderAt(c.StateDir)
	if err != nil {
		c.Notice("prompts will not be kept across restarts: %v", err)
		return nil
	}
	return &statestore.Store{Folder: folder, Key: e.StateKey(), Model: e.RealPath(), Limit: c.StateLimit, OwnsV1: e.OwnsVersion1}
}

// reuses reports whether any state will be used again: by a later request, or by a later run that was given a folder.
func (c Config) reuses() bool { return c.Only == nil || c.StateDir != "" && !c.NoStateStore }

// disk is what a history remembers of its writes.
type disk struct {
	notice   func(format string, args ...any)
	failing  bool // the last one failed, and the user has been told
	rowBytes int  // of one token
}

func (d *disk) wrote(err error) bool {
	if err != nil && !d.failing && !errors.Is(err, statestore.ErrTooLarge) {
		d.notice("new prompts will not be kept across restarts while this lasts: %v", machine.NameLimit(err))
	}
	d.failing = err != nil
	return err == nil
}

func (h *history) find(tokens []llama.Token) statestore.Path {
	return h.store.Find(tokens, h.plan.Context)
}

// saveRows stores those that the store lacks. A model whose rows cannot be shared writes
// all of them each time, so unless it is urgent that waits until they have grown by a quarter.
func (h *history) saveRows(urgent bool) {
	n := h.len()
	if h.store == nil || h.secret || n < worthStoring || h.stored == n || h.engine.Changed() {
		return
	}
	rows, err := h.engine.Rows()
	if unstored := n - h.stored; !rows.ByToken && (err == nil && unstored < worthStoring || !urgent && unstored < n/4) {
		return
	}
	h.rowBytes = 0
	for _, part := range rows.Parts {
		h.rowBytes += len(part) / n
	}
	path := h.find(h.tokens)
	if from := path.Longest(h.cut); err == nil && from < n {
		err = h.store.PutRows(path, from, rows, h.owner)
	}
	if h.wrote(err) {
		h.stored = n
	}
}

// checkpointSpacing returns the tokens between two checkpoints that are written while a conversation is
// busy. Each is written whole, so they are kept to a fraction of the rows, but a crash must not cost too many.
func (h *history) checkpointSpacing(c *checkpoint) int {
	return min(max(worthStoring, 4*len(c.State)/max(1, h.rowBytes)), 8192)
}

// saveCheckpoint stores c, if it is at least gain tokens beyond the last one on disk, and reports whether it is there.
func (h *history) saveCheckpoint(c *checkpoint, gain int) bool {
	if h.store == nil || c.secret || c.Position < max(gain, worthStoring) {
		return false
	}
	path := h.find(c.tokens)
	if len(path.Checkpoints) > 0 && c.Position-path.Checkpoints[0].From < gain {
		c.onDisk = path.Checkpoints[0].From == c.Position
		return c.onDisk
	}
	if path.Covering(c.Position) == nil && c.begins(h.tokens) {
		h.saveRows(true)
		path = h.find(c.tokens)
	}
	c.onDisk = path.Covering(c.Position) != nil && h.wrote(h.store.PutCheckpoint(path, c.State, c.kind == atShared, c.owner))
	return c.onDisk
}

// park keeps what is needed to come back to the conversation after another.
func (h *history) park() {
	if h.saveRows(true); h.stored == h.len() && h.len() > h.turn {
		h.checkpoint(afterReply, false)
	}
}

// flush stores what is needed to come back to each conversation after a restart, where that gains at least so many tokens.
func (h *history) flush(gain int) {
	h.park()
	for _, c := range slices.SortedFunc(slices.Values(h.checkpoints), func(a, b *checkpoint) int { return cmp.Or(int(b.kind-a.kind), a.Position-b.Position) }) {
		if c.kind < atTurn { // these come last
			gain = max(gain, worthStoring)
		}
		if c.begins(h.tokens) || h.worthKeeping(c) && !h.superseded(c) {
			h.saveCheckpoint(c, gain)
		}
	}
}

// loadBetter replaces the state with a stored one that covers many more of tokens than have.
// It also returns how many of them have rows there.
func (h *history) loadBetter(tokens []llama.Token, have int, owner statestore.Owner) (inStore int, loaded bool) {
	if h.store == nil || len(tokens)-1-have < worthLoading {
		return 0, false
	}
	for range 4 { // a damaged entry is removed, and a shorter one may then serve
		path := h.find(tokens)
		n, load := h.bestIn(path, tokens, owner)
		if inStore = path.Longest(h.cut); n-min(have, h.len()) < worthLoading {
			break
		}
		err := load()
		if err == nil {
			h.rewind(n, false)
			return inStore, true
		}
		h.notice("a stored prompt was ignored: %v", err)
	}
	return inStore, false
}

// bestIn returns the furthest position of a prompt that the store can bring the engine to, and what loads it.
func (h *history) bestIn(path statestore.Path, tokens []llama.Token, owner statestore.Owner) (n int, load func() error) {
	last := len(tokens) - 1
	var onDisk *statestore.Entry
	if !h.checkpointed {
		n = min(path.Longest(h.cut), last)
	}
	for _, c := range h.checkpoints {
		// A secret one has no rows of its own, and would show whether another's match it to the token.
		if !c.secret && c.Position > n && c.begins(tokens[:last]) && path.Covering(c.Position) != nil {
			n = c.Position
		}
	}
	for _, e := range path.Checkpoints {
		if e.From > n && e.From <= last {
			n, onDisk = e.From, e
		}
	}
	position := n
	load = func() error { return h.load(tokens[:position], path.Covering(position), onDisk, owner) }
	for _, e := range path.V1 {
		usable := prompt.Shared(e.Tokens, tokens)
		if usable < e.End() {
			usable = h.cut(tokens[:usable])
		}
		if usable = min(usable, last); usable > n && (!h.checkpointed || usable == e.End()) {
			n, load = usable, func() error { return h.migrate(e) }
		}
	}
	return n, load
}

// load makes the engine ready to be rewound to the end of tokens. point may be nil.
func (h *history) load(tokens []llama.Token, rows, point *statestore.Entry, owner statestore.Owner) error {
	if point != nil {
		h.makeRoomForCheckpoint(atTurn)
		c := &checkpoint{Checkpoint: h.engine.NewCheckpoint(len(tokens), point.CheckpointSize()), tokens: slices.Clone(tokens), kind: atTurn, owner: owner, onDisk: true}
		if err := point.ReadCheckpoint(c.State); err != nil {
			h.engine.Drop(c.Checkpoint)
			return err
		}
		if h.touch(c); point.Shared {
			c.kind = atShared
		}
	}
	if prompt.Shared(h.tokens, tokens) == len(tokens) {
		return nil
	}
	frame, err := rows.ReadFrame()
	if err != nil {
		return err
	}
	h.forget(0)
	if err := h.engine.Unfold(rows.End(), frame, rows.ReadRows); err != nil {
		return err
	}
	h.tokens, h.stored = rows.AllTokens(), rows.End()
	return nil
}

// migrate loads a state of version 1, and replaces it with entries of today's kind.
func (h *history) migrate(e *statestore.Entry) error {
	file, err := e.FileV1()
	if err != nil {
		return err
	}
	h.forget(0)
	if err := h.engine.Load(file, e.Tokens); err != nil {
		return errors.Join(err, e.Remove())
	}
	h.tokens, h.owner, h.secret = slices.Clone(e.Tokens), statestore.Owner{Migrated: true}, false
	h.saveRows(true)
	h.checkpoint(atShared, false)
	if h.stored == h.len() && (!h.checkpointed || h.saveCheckpoint(h.checkpointOf(h.tokens), 1)) {
		_ = e.Remove() // or it is migrated again, which writes nothing
	}
	return nil
}

// forgetConversation drops a conversation from memory, or every one for "".
func (h *history) forgetConversation(name string) {
	h.drop(func(c *checkpoint) bool { return name == "" || c.owner.Conversation == name })
	if name == "" || h.owner.Conversation == name {
		h.rewind(0, true)
	}
}
