package kernel

import (
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// promptAttention computes ggml's FLASH_ATTN_EXT for tiledTokens or more.
//
// ggml takes each query through the context in tiles of 64 positions: scores, their highest, weights, and the weighted values.
// A query is one token's head, and none affects another. Here each has a lane, and a panel is a few vectors of them, so all of
// ggml's sums run down a lane in its order, and keys need no transposing. A block of panels shares each tile once it is widened.
//
// A panel's matrices have a row of lanes for each column or position.
type promptAttention struct {
	*Attention     // for its set's name, widening and rounding of sinks
	lanes      int // of a panel
	// multiply sets each of n rows of sums, where n is a multiple of 4, to itself times keep, or to 0 if that is nil,
	// and then adds each of the panel's rows times its factor, which is factors[sum*across + row*down].
	multiply func(sums, keep, panel, factors *float32, n, rows, across, down int)
	// highest turns a tile's scores into score*scale + bias, and raises highest to them.
	highest func(highest, scores, bias *float32, scale float32)
	// weigh turns them into exp(score - highest), and sets total to total*keep plus their sum.
	weigh func(total, scores, highest, keep *float32)
}

const (
	tilePositions = 64
	blockQueries  = 384
	mostLanes     = 48
	scannedTiles  = 32 // of the mask at a time, as its rows are far apart and quick to read only in long runs
	rowPadding    = 16 // floats, so that a column of values is not all in a few sets of the cache
)

// A block is queries that share keys and values, by token and then by head.
type block struct {
	*promptAttention
	Thread
	*blockSpace
	node *llama.Tensor

	kv, first, queries, sharing int
	keyCols, valueCols          int
	panelQueries, sums, widened []float32
}

type blockSpace struct {
	scores                 [tilePositions * blockQueries]float32
	bias, noBias           [tilePositions * mostLanes]float32
	top, before, keep      [blockQueries]float32 // the highest score, that before this tile, and the factor between their weights
	total, base, exponents [blockQueries]float32
	positions              [tilePositions + strip]int32
	tokenSees              [scannedTiles][blockQueries]visibility
	panelSees              [blockQueries]visibility
}

// visibility says what a mask has for some queries in one tile.
type visibility uint8

const (
	unbiased visibility = 1 << iota
	hidden
	mixed = unbiased | hidden
)

// Compute implements Operation.
func (a *promptAttention) Compute(t Thread, node *llama.Tensor) {
	q, k := node.Src[0], node.Src[1]
	b := block{promptAttention: a, Thread: t, node: node, sharing: int(q.NE[2] / k.NE[2]), keyCols: int(k.NE[0]), valueCols: int(node.Src[2].NE[0])}
	b.blockSpace = &offheap.Slice[blockSpace](&t.tile, 1)[0]
	b.panelQueries, b.sums = offheap.Slice[float32](&t.In, blockQueries*b.keyCols+tilePositions*(max(b.keyCols, b.valueCols)+rowPadding)), offheap.Slice[float32](&t.out, blockQueries*b.valueCols)
	b.widened = b.panelQueries[blockQueries*b.keyCols:]
	clear(b.noBias[:])

	kvHeads, queries := int(k.NE[2]), int(q.NE[1])*b.sharing
	size := min(blockQueries, offheap.RoundUp(max(1, queries*kvHeads/(2*t.Count)), a.lanes)) // smaller, if threads would have none
	blocks := (queries + size - 1) / size
	t.each(blocks*kvHeads, func(task int) { // the last tokens see the most, so they go first
		b.kv, b.first = task%kvHeads, (blocks-1-task/kvHeads)*size
		b.queries = min(size, queries-b.first)
		b.begin()
		for at := 0; at < int(k.NE[1]); at += tilePositions {
			if b.look(at) != hidden {
				b.add(at)
				t.Between()
			}
		}
		b.finish()
	})
}

func (b *block) token(query int) int { return (b.first + query) / b.sharing }
func (b *block) head(query int) int  { return b.kv*b.sharing + (b.first+query)%b.sharing }

// lane returns a matrix from a query's first element on. Its others are b.lanes apart.
func (b *block) lane(matrix []float32, rows, query int) []float32 {
	return matrix[query/b.lanes*b.lanes*rows+query%b.lanes:]
}

func (b *block) begin() {
	all := offheap.RoundUp(b.queries, b.lanes)
	clear(b.panelQueries[(all-b.lanes)*b.keyCols : all*b.keyCols])
	clear(b.sums[:all*b.valueCols])
	for i := range all {
		b.top[i], b.total[i] = minusInfinity, 0
	}
	for i := range b.queries {
		lane, lanes := b.lane(b.panelQueries, b.keyCols, i), b.lanes
		for col, x := range floatsOf(b.node.Src[0], b.token(i), b.head(i)) {
			lane[col*lanes] = x
		}
	}
}

func (b *block) maskOf(token, at int) *[tilePositions]uint16 {
	return (*[tilePositions]uint16)(unsafe.Add(b.node.Src[3].Row(token, 0), 2*at))
}

// scanMask notes what each token sees of the tiles from a position on.
func (b *block) scanMask(from int) {
	const fourMasked = masked * 0x0001000100010001
	first, last := b.token(0), b.token(b.queries-1)
	tiles := min(scannedTiles, (int(b.node.Src[1].NE[1])-from)/tilePositions)
	for token := first; token <= last; token++ {
		row := unsafe.Slice((*[tilePositions / 4]uint64)(unsafe.Pointer(b.maskOf(token, from))), tiles)
		for tile := range row {
			var biased, shown uint64
			for _, four := range &row[tile] {
				biased, shown = biased|four, shown|(four^fourMasked)
			}
			sees := &b.tokenSees[tile][token-first]
			if *sees = mixed; biased == 0 {
				*sees = unbiased
			} else if shown == 0 {
				*sees = hidden
			}
		}
	}
}

// look notes what each panel sees of the tile that starts at a position, and returns what the block does. Tiles must come in order.
func (b *block) look(at int) (all visibility) {
	first, tile := b.token(0), at/tilePositions%scannedTiles
	if tile == 0 {
		b.scanMask(at)
	}
	for p := 0; p < b.queries; p += b.lanes {
		b.panelSees[p] = 0
		for _, sees := range b.tokenSees[tile][b.token(p)-first : b.token(min(p+b.lanes, b.queries)-1)-first+1] {
			b.panelSees[p] |= sees
		}
		all |= b.panelSees[p]
	}
	return all
}

// biasOf returns the mask of the panel that starts with query p, as a matrix like its scores.
func (b *block) biasOf(p, at int) *float32 {
	if b.panelSees[p] == unbiased {
		return &b.noBias[0]
	}
	clear(b.bias[:tilePositions*b.lanes])
	for i := p; i < min(p+b.lanes, b.queries); i++ {
		lane, lanes := b.bias[i-p:], b.lanes
		for position, bias := range b.maskOf(b.token(i), at) {
			if bias == masked {
				lane[position*lanes] = minusInfinity
			} else if bias != 0 {
				lane[position*lanes] = b.fromHalf(bias)
			}
		}
	}
	return &b.bias[0]
}

// widenTile converts a tile's rows of keys or values, and returns how many floats they are apart.
func (b *block) widenTile(t *llama.Tensor, at int) (stride int) {
	cols := int(t.NE[0])
	for i := range b.positions {
		b.positions[i] = int32(at + i)
	}
	b.widen(&b.widened[0], t.Row(0, b.kv), int(t.NB[1]), b.positions[:tilePositions], cols, rowPadding)
	return cols + rowPadding
}

// add takes the tile that starts at a position into the sums.
func (b *block) add(at int) {
	scale, _ := b.node.AttentionScale()
	stride := b.widenTile(b.node.Src[1], at)
	b.before = b.top
	for p := 0; p < b.queries; p += b.lanes {
		if scores := &b.scores[p*tilePositions]; b.panelSees[p] != hidden {
			b.multiply(scores, nil, &b.panelQueries[p*b.keyCols], &b.widened[0], tilePositions, b.keyCols, stride, 1)
			b.highest(&b.top[p], scores, b.biasOf(p, at), scale)
		}
	}
	b.rescale()
	stride = b.widenTile(b.node.Src[2], at)
	for p := 0; p < b.queries; p += b.lanes {
		if scores := &b.scores[p*tilePositions]; b.panelSees[p] != hidden {
			b.weigh(&b.total[p], scores, &b.base[p], &b.keep[p])
			b.multiply(&b.sums[p*b.valueCols], &b.keep[p], scores, &b.widened[0], b.valueCols, tilePositions, 1, stride)
		}
	}
}

// rescale finds what is left of each query's sums after its highest score has risen, with the C library's exponential as ggml does.
func (b *block) rescale() {
	all, risen := offheap.RoundUp(b.queries, b.lanes), b.exponents[:0]
	for i, top := range b.top[:all] {
		if b.keep[i], b.base[i] = 1, top; top > b.before[i] {
			risen = append(risen, b.before[i]-top)
		} else if top == minusInfinity { // it has seen nothing yet, and all its weights must be 0
			b.base[i] = 0
		}
	}
	if len(risen) == 0 {
		return
	}
	b.GGML.Exp(risen)
	for i, top := range b.top[:all] {
		if top > b.before[i] {
			b.keep[i], risen = risen[0], risen[1:]
		}
	}
}

// finish adds the sinks, and writes each query's sums over their total.
func (b *block) finish() {
	sinks := b.node.Src[4]
	if sinks != nil {
		for i, top := range b.top[:b.queries] {
			score := floatsOf(sinks, 0, 0)[b.head(i)]
			b.exponents[i] = min(score-top, top-score)
		}
		b.GGML.Exp(b.exponents[:b.queries])
	}
	for i := range b.queries {
		keep, inverse := float32(1), float32(0)
		if sinks != nil && floatsOf(sinks, 0, 0)[b.head(i)] > b.top[i] {
			keep = b.exponents[i]
			b.addSink(b.total[i:i+1], keep)
		} else if sinks != nil {
			b.total[i] += b.exponents[i]
		}
		if b.total[i] != 0 {
			inverse = 1 / b.total[i]
		}
		lane, lanes, out := b.lane(b.sums, b.valueCols, i), b.lanes, floatsOf(b.node, b.head(i), b.token(i))
		for col := range out {
			out[col] = lane[col*lanes] * keep * inverse
		}
	}
}
