package kernel

import (
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// Attention computes ggml's FLASH_ATTN_EXT for a few tokens. It is safe for concurrent use.
//
// ggml takes each head through the whole context alone, one position at a time.
// Here the heads that share keys and values take a span of positions together,
// so those are fetched once, and each step is a loop of its own.
// Every head still sees ggml's operations in ggml's order.
type Attention struct {
	name string
	// round rounds floats to the nearest halves, and fromHalf widens one.
	round    func(out []float32, in *float32)
	fromHalf func(half uint16) float32
	// widen converts one row of halves for each position, leaves padding floats after each, and prefetches the rows that follow.
	widen func(out *float32, rows unsafe.Pointer, stride int, positions []int32, cols, padding int)
	// score multiplies each of a group's queries by the keys at its first n positions. The heads' scores go in its weights, room apart.
	score func(g *group, n, room int)
	// mix adds values to a head's sums, which it rounds to halves after each. A negative
	// weight marks a new highest score: it scales the sums, and its value counts once.
	// Meanwhile it prefetches up to cols bytes from ahead on for each value, stride bytes apart.
	mix func(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride int)
	// mixTwo is mix for two heads of up to narrowHead columns, since one has too few sums to hide the latency of rounding.
	// The second's sums and total follow the first's, and its weights are room after.
	mixTwo     func(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride, room int)
	narrowHead int
	// lower turns scores into score*scale + bias - highest, eight at a time, until one is higher. It returns how many it did.
	lower func(scores []float32, bias *float32, scale, highest float32) int
	// nearestExp, which may be nil, raises e to each of a multiple of sixteen numbers up to 0. It leaves those whose
	// result is within 1/256 of a last place from a tie, or denormal, and sets their bits in unsure.
	nearestExp func(x []float32, unsure *uint64)
	// blend sets each sum to sum*keep + other*add, rounding the second product alone.
	blend func(sums, others []float32, keep, add float32)
	// widenSums is for loops that compute in halves, and is nil for others. Their queries, rows and sums have forms
	// of their own, and it turns a head's sums into floats.
	widenSums func(sums []float32)

	fusesSinks bool // Clang adds a sink's weight in a fused multiply-add, and GCC does not
}

// ones chooses how a new highest score makes the total of the weights total*weight + 1: with one rounding, or two.
func ones(fused bool) (fusedOne, laterOne float32) {
	if fused {
		return 1, 0
	}
	return 0, 1
}

func mixing(
	mix func(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride int, fusedOne, laterOne float32), fused bool,
) func(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride int) {
	fusedOne, laterOne := ones(fused)
	return func(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride int) {
		mix(sums, total, values, weights, cols, ahead, stride, fusedOne, laterOne)
	}
}

func (a *Attention) String() string { return "attention " + a.name }

const (
	headUnit    = 64     // a head's width must be a multiple of this, or ggml sums a remainder in another way
	tiledTokens = 64     // from this many, ggml attends in tiles
	splitFrom   = 512    // from this many positions, ggml gives each thread a part of one token's context
	masked      = 0xfc00 // a half's -Inf

	mostHeads = 16  // that go through the context together
	span      = 256 // positions between calls of ggml's exponential
	strip     = 16  // positions whose values are widened at a time, and stay in the first-level cache
)

// attends reports whether node is the plain attention, over halves, that Attention or promptAttention computes.
func attends(node *llama.Tensor) bool {
	if node.Op != llama.OpAttention {
		return false
	}
	q, k, v, mask := node.Src[0], node.Src[1], node.Src[2], node.Src[3]
	_, plain := node.AttentionScale()
	return plain && q.Type == llama.F32 && k.Type == llama.F16 && v.Type == llama.F16 &&
		q.NE[3] == 1 && k.NE[2] == v.NE[2] && k.NE[0]%headUnit == 0 && v.NE[0]%headUnit == 0 &&
		mask != nil && mask.Type == llama.F16 && mask.NE[2] == 1 && node.Src[5] == nil
}

// Compute implements Operation.
func (a *Attention) Compute(t Thread, node *llama.Tensor) {
	q, k := node.Src[0], node.Src[1]
	tokens, length, sharing := int(q.NE[1]), int(k.NE[1]), int(q.NE[2]/k.NE[2])
	if tokens == 1 && length >= splitFrom {
		a.computeInParts(t, node)
		return
	}
	// Rows go by the keys that they use, then by token, then by head.
	for row, end := t.share(q.Rows()); row < end; {
		g := group{Attention: a, w: t.Workspace, node: node, between: t.Between, kv: row / sharing / tokens, token: row / sharing % tokens}
		g.first, g.heads = g.kv*sharing+row%sharing, min(end-row, sharing-row%sharing, mostHeads)
		whole := g.begin()
		g.cover(whole, 0, length)
		g.finish(whole)
		row += g.heads
	}
}

// computeInParts sums one token's context in a part for each thread, as ggml does. A task is one part for a whole group,
// so keys and values are fetched once however many threads there are. Whoever finishes a group's last part merges them.
func (a *Attention) computeInParts(t Thread, node *llama.Tensor) {
	q, k, v := node.Src[0], node.Src[1], node.Src[2]
	length, sharing := int(k.NE[1]), int(q.NE[2]/k.NE[2])
	positions, groupsOfKey := (length+t.Count-1)/t.Count, (sharing+mostHeads-1)/mostHeads
	groups, parts, size := int(k.NE[2])*groupsOfKey, (length+positions-1)/positions, min(sharing, mostHeads)*int(v.NE[0])
	sums := t.Team.reserve(groups, parts, size)
	t.each(groups*parts, func(task int) {
		index, from := task/parts, task%parts*positions
		g, before := group{Attention: a, w: t.Workspace, node: node, between: t.Between, kv: index / groupsOfKey}, index%groupsOfKey*mostHeads
		g.first, g.heads = g.kv*sharing+before, min(sharing-before, mostHeads)
		own := g.begin()
		g.cover(own, from, min(from+positions, length))
		t.Team.parts[task] = softmax{append(sums[task*size:][:0], own.sums...), own.highest, own.total}
		if finished := &t.Team.finished[index]; int(finished.Add(1)) == parts {
			finished.Store(0)
			g.clear(own)
			for i := range parts {
				g.merge(own, &t.Team.parts[index*parts+i])
			}
			g.finish(own)
		}
	})
}

// A group is one token's heads that share keys and values.
type group struct {
	*Attention
	w       *Workspace
	node    *llama.Tensor
	between func()

	token, kv, first, heads int
	keyCols, valueCols      int
	queries, widened        []float32
	*attentionSpace
}

// attentionSpace is a group's scratch memory, apart from what depends on the width of a head.
type attentionSpace struct {
	weights   [mostHeads * span]float32
	bias      [span]float32
	positions [span + strip]int32 // the loops prefetch a strip ahead
	rises     [mostHeads * span]int32
	unsure    [mostHeads * span / 64]uint64
	exponents [mostHeads * span]float32
}

// begin reserves the group's memory and rounds its queries. It returns room for its sums.
func (g *group) begin() *softmax {
	g.keyCols, g.valueCols = int(g.node.Src[1].NE[0]), int(g.node.Src[2].NE[0])
	g.attentionSpace = &offheap.Slice[attentionSpace](&g.w.tile, 1)[0]
	g.queries = offheap.Slice[float32](&g.w.In, g.heads*g.keyCols+strip*max(g.keyCols, g.valueCols))
	g.widened = g.queries[g.heads*g.keyCols:]
	for h := range g.heads {
		g.round(g.queries[h*g.keyCols:][:g.keyCols], (*float32)(g.node.Src[0].Row(g.token, g.first+h)))
	}
	g.w.softmax.sums = offheap.Slice[float32](&g.w.out, g.heads*g.valueCols)
	return &g.w.softmax
}

// finish writes the group's rows of the node.
func (g *group) finish(whole *softmax) {
	for h := range g.heads {
		out, inverse := unsafe.Slice((*float32)(g.node.Row(g.first+h, g.token)), g.valueCols), float32(0)
		if whole.total[h] != 0 {
			inverse = 1 / whole.total[h]
		}
		for i, sum := range g.sumsOf(whole, h) {
			out[i] = sum * inverse
		}
	}
}
