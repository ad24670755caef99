package session

import (
	"cmp"
	"slices"

	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/session/statestore"
)

// leastCheckpoints serve one conversation: for a new chat, for the next turn, and for a retry. The plan may allow more.
const leastCheckpoints = 3

// A kind says where a checkpoint was taken. The later ones are worth more.
type kind int

const (
	afterBatch kind = iota // serves the retry of a cancelled prompt
	afterReply             // serves the next turn if the template leaves the reply as it is
	atTurn                 // serves the next turn in any case
	atShared               // serves other conversations
)

func (m marks) kindOf(position int, otherwise kind) kind {
	switch position {
	case m.System, m.Branch:
		return atShared
	case m.Turn:
		return atTurn
	}
	return otherwise
}

// A checkpoint may outlast its tokens in the engine, as the store can bring back their rows.
// A history keeps them in the order of their last use.
type checkpoint struct {
	*engine.Checkpoint
	tokens    []llama.Token
	kind      kind
	owner     statestore.Owner
	secret    bool
	onDisk    bool
	after     int  // the position of the one that its prompt went on from
	laterTurn bool // of a conversation, so it is not likely to be a side request's
}

func (c *checkpoint) position() int {
	if c == nil {
		return 0
	}
	return c.Position
}

func (c *checkpoint) begins(tokens []llama.Token) bool {
	return len(c.tokens) <= len(tokens) && slices.Equal(c.tokens, tokens[:len(c.tokens)])
}

// checkpointOf returns the checkpoint of the longest prefix of tokens, or nil.
func (h *history) checkpointOf(tokens []llama.Token) (best *checkpoint) {
	for _, c := range h.checkpoints {
		if c.Position > best.position() && c.begins(tokens) {
			best = c
		}
	}
	return best
}

func (h *history) touch(c *checkpoint) *checkpoint {
	h.checkpoints = append(slices.DeleteFunc(h.checkpoints, func(other *checkpoint) bool { return other == c }), c)
	return c
}

func (h *history) drop(unwanted func(*checkpoint) bool) {
	h.checkpoints = slices.DeleteFunc(h.checkpoints, func(c *checkpoint) bool {
		if !unwanted(c) {
			return false
		}
		h.engine.Drop(c.Checkpoint)
		return true
	})
}

// checkpoint copies the present state. One that is there already is kept, unless the tokens were just computed again.
func (h *history) checkpoint(k kind, computed bool) {
	n := h.len()
	if !h.needsMarks() || n == 0 {
		return
	}
	if c := h.checkpointOf(h.tokens); c.position() == n && !computed {
		c.kind = max(c.kind, k)
		return
	}
	h.drop(func(c *checkpoint) bool { return (c.kind == afterBatch || c.Position == n) && c.begins(h.tokens) })
	before := h.checkpointOf(h.tokens)
	if k != afterReply {
		h.dropEarlierThan(before)
	}
	if !h.makeRoomForCheckpoint(k) {
		return
	}
	c := h.touch(&checkpoint{
		Checkpoint: h.engine.Checkpoint(), tokens: slices.Clone(h.tokens), kind: k, owner: h.owner, secret: h.secret,
		after: before.position(), laterTurn: before != nil && before.kind != atShared && (k == atTurn || before.laterTurn),
	})
	// A restore packs a window's ring into its first cells, and attention adds up
	// in the order of cells. Going on from the copy gives now the bits that it will give later.
	// Not every model with a window says so.
	if h.rewind(n, false); k == atShared {
		h.saveCheckpoint(c, worthLoading)
	} else if spacing := h.checkpointSpacing(c); computed && (k != afterBatch || h.turn-n >= spacing) { // or the turn's is near, and worth more
		h.saveCheckpoint(c, spacing)
	}
}

// dropEarlierThan frees this conversation's older checkpoints. The last is kept, since
// this prompt may be a side request that went on from there.
func (h *history) dropEarlierThan(last *checkpoint) {
	old := func(c *checkpoint) bool { return c != last && c.kind != atShared && c.begins(h.tokens) }
	for _, c := range h.checkpoints {
		if from := h.checkpointOf(c.tokens[:c.after]); from != nil && old(from) && !c.begins(h.tokens) {
			c.laterTurn = false // the conversation went another way
		}
	}
	h.drop(old)
}

// A loss is what it costs to free a checkpoint. The later ones cost more.
type loss int

const (
	lossOfShortcut loss = iota // one after a batch or a reply
	lossOfCopy                 // the store has it
	lossOfSideRequest
	lossOfEarlierTurn
	lossOfAWrite // it must go to the store first
	lossOfOwnTurn
)

func (h *history) lossOf(c *checkpoint) loss {
	switch {
	case c.kind < atTurn:
		return lossOfShortcut
	case c.kind == atTurn && c.begins(h.tokens):
		return lossOfOwnTurn
	case c.onDisk:
		return lossOfCopy
	case !h.worthKeeping(c):
		return lossOfSideRequest
	case h.superseded(c):
		return lossOfEarlierTurn
	}
	return lossOfAWrite
}

// makeRoomForCheckpoint frees the one that costs least to lose, and reports false if one of that kind is not worth it.
func (h *history) makeRoomForCheckpoint(k kind) bool {
	if len(h.checkpoints) < h.plan.Checkpoints {
		return true
	}
	victim := slices.MinFunc(h.checkpoints, func(a, b *checkpoint) int { return cmp.Compare(h.lossOf(a), h.lossOf(b)) })
	if cost := h.lossOf(victim); k == afterReply && cost > lossOfCopy {
		return false
	} else if cost == lossOfAWrite {
		h.saveCheckpoint(victim, worthLoading)
	}
	h.drop(func(c *checkpoint) bool { return c == victim })
	return true
}

// worthKeeping reports whether a later prompt is likely to need c, or would take long without it.
func (h *history) worthKeeping(c *checkpoint) bool {
	return c.kind == atShared || c.laterTurn || c.Position-c.after >= h.checkpointSpacing(c)/4
}

// superseded reports whether c's conversation has gone on to a later turn.
func (h *history) superseded(c *checkpoint) bool {
	return c.kind != atShared && slices.ContainsFunc(h.checkpoints, func(later *checkpoint) bool {
		return later.kind == atTurn && later.Position > c.Position && c.begins(later.tokens)
	})
}

// dropDeadEnds frees the checkpoints that no prompt will reach, now that the history has gone back for this one:
// those whose rows are nowhere, and the one after a reply that the template has since rewritten.
func (h *history) dropDeadEnds(prompt []llama.Token) {
	from := h.checkpointOf(h.tokens)
	h.drop(func(c *checkpoint) bool {
		rewritten := c.kind == afterReply && from != nil && from.kind == atTurn && from.begins(c.tokens)
		return !c.begins(prompt) && (h.store == nil || c.secret || c.Position < worthStoring || rewritten)
	})
}
