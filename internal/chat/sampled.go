package chat

import (
	"slices"
	"strings"
	"sync"

	"github.com/ardanlabs/jinja"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

// A template respells a call (spacing, quotes, the order of keys), and so do
// clients. One changed byte would have the rest of the turn computed again, so
// recent blocks of calls are remembered and put back as the model wrote them.

const (
	maxSampledBlocks = 4096
	maxSampledBytes  = 4 << 20
)

type sampledBlock struct {
	calls []base.ToolCall
	body  string
}

// sampledCalls keeps the newest blocks, each under the ID of its first call.
type sampledCalls struct {
	mu     sync.Mutex
	blocks map[string]sampledBlock
	order  []string
	bytes  int
}

func (s *sampledCalls) put(b sampledBlock) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blocks == nil {
		s.blocks = map[string]sampledBlock{}
	}
	s.blocks[b.calls[0].ID] = b
	s.order = append(s.order, b.calls[0].ID)
	s.bytes += len(b.body)
	for len(s.order) > maxSampledBlocks || s.bytes > maxSampledBytes {
		s.bytes -= len(s.blocks[s.order[0]].body)
		delete(s.blocks, s.order[0])
		s.order = s.order[1:]
	}
}

// find returns the body that calls were parsed from, unless they have been edited since.
func (s *sampledCalls) find(calls []call) (body string, ok bool) {
	s.mu.Lock()
	b := s.blocks[calls[0].id]
	s.mu.Unlock()
	return b.body, slices.EqualFunc(b.calls, calls, func(sampled base.ToolCall, given call) bool {
		arguments, err := sandbox.FromJSON(sampled.Arguments)
		return err == nil && sampled.Name == given.name && sameJSON(arguments, given.arguments)
	})
}

// sameJSON ignores the order of keys and the spelling of numbers.
func sameJSON(a, b jinja.Value) bool {
	switch {
	case a.IsList() && b.IsList():
		return slices.EqualFunc(a.AsList().Items, b.AsList().Items, sameJSON)
	case a.IsDict() && b.IsDict():
		x, y := a.AsDict(), b.AsDict()
		return x.Len() == y.Len() && !slices.ContainsFunc(x.Keys, func(key string) bool {
			return !y.Has(key) || !sameJSON(x.Data[key], y.Data[key])
		})
	}
	return strings.TrimSuffix(sandbox.JSON(a), ".0") == strings.TrimSuffix(sandbox.JSON(b), ".0")
}

// remember keeps a block, unless its data holds one of the tokens that restoreCalls would trust.
func (t *Template) remember(calls []base.ToolCall, body string) {
	for _, c := range calls {
		arguments, err := sandbox.FromJSON(c.Arguments)
		if err != nil || t.calls.foundIn(c.Name+sandbox.JSON(arguments)) {
			return
		}
	}
	t.sampled.put(sampledBlock{calls, strings.Clone(body)})
}

// A block is the calls of a turn that stand between one pair of tags.
type block struct {
	name    string // of the first
	before  string // text that goes before the block
	sampled string // its body as the model wrote it, or ""
}

func (t *Template) blocks(c *conversation) (blocks []block) {
	for _, turn := range c.turns {
		size, before := 1, turn.beforeCalls
		if t.family.grouped {
			size = max(len(turn.calls), 1)
		}
		for calls := range slices.Chunk(turn.calls, size) {
			b := block{name: calls[0].name, before: before}
			if sampled, ok := t.sampled.find(calls); ok {
				b.sampled = sampled
			}
			blocks, before = append(blocks, b), ""
		}
	}
	return blocks
}

// restoreCalls gives each block its sampled spelling and the text that goes before it, and
// returns the rendering in parts. It works from the end, because a system prompt can show examples.
func (t *Template) restoreCalls(marked string, blocks []block) (parts []string) {
	opener, closer := t.trust(t.family.callOpen), t.trust(t.family.callClose)
	for len(blocks) > 0 {
		end := strings.LastIndex(marked, closer)
		start := strings.LastIndex(marked[:max(end, 0)], opener)
		if start < 0 {
			break
		}
		for len(blocks) > 0 {
			b, body := blocks[len(blocks)-1], marked[start+len(opener):end]
			if blocks = blocks[:len(blocks)-1]; !strings.Contains(marked[start:end], b.name) {
				continue // the template left the block out
			}
			if b.sampled != "" {
				body = t.calls.replace(sandbox.Clean(b.sampled), t.trust)
			}
			parts, marked = append(parts, marked[end:], body, opener, b.before), marked[:start]
			break
		}
	}
	parts = append(parts, marked)
	slices.Reverse(parts)
	return parts
}
