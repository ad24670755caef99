package llama

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"slices"
)

// Rows are a sequence's state where it lies in the context, but for what a checkpoint holds.
type Rows struct {
	// Frame is llama.cpp's own record of the state, less the tensors. It grows by some bytes a token.
	Frame []byte
	// Parts are the context's own memory, valid until it changes.
	Parts [][]byte
	// ByToken reports that each part has the same number of bytes for each token, in their order.
	ByToken bool
}

// A frame is a stream of llama.cpp's with holes.
type frame struct {
	Size   int
	Pieces []piece
}

// A piece is some of llama.cpp's own bytes, and the hole that follows them.
type piece struct {
	Own    []byte
	Hole   int
	IsPart bool // or else a checkpoint fills it
}

// walk has llama.cpp write the state without copying a tensor.
func (ctx *Context) walk(flags uint32, use func(stream []byte, spans []span)) error {
	return withStream(int(c.stateSize(ctx.handle, 0, flags)), func(stream []byte, spans *[]span) error {
		n := c.stateGet(ctx.handle, &stream[0], uintptr(len(stream)), 0, flags)
		if n == 0 {
			return errors.New("llama.cpp could not write its state")
		}
		slices.SortFunc(*spans, func(a, b span) int { return cmp.Compare(a.at, b.at) })
		use(stream[:n], *spans)
		return nil
	})
}

// Rows describes the state, which is of that many tokens.
func (ctx *Context) Rows(tokens int, checkpointed bool) (rows Rows, err error) {
	inCheckpoint := map[*Tensor]bool{}
	if checkpointed {
		err = ctx.walk(statePartialOnly, func(_ []byte, spans []span) {
			for _, s := range spans {
				inCheckpoint[s.tensor] = true
			}
		})
	}
	rows.ByToken = true
	var encoded bytes.Buffer
	err = errors.Join(err, ctx.walk(0, func(stream []byte, spans []span) {
		f, at := frame{Size: len(stream)}, 0
		for _, s := range spans {
			f.Pieces, at = append(f.Pieces, piece{stream[at:s.at], len(s.memory), !inCheckpoint[s.tensor]}), s.at+len(s.memory)
			if size := int64(len(s.memory)); !inCheckpoint[s.tensor] {
				rows.Parts = append(rows.Parts, s.memory)
				// Values are transposed without flash attention, so that a token has one element of each part.
				rows.ByToken = rows.ByToken && (size == int64(tokens)*s.tensor.NB[1] || size == int64(tokens)*s.tensor.NB[0])
			}
		}
		f.Pieces = append(f.Pieces, piece{Own: stream[at:]})
		_ = gob.NewEncoder(&encoded).Encode(f) // this type cannot fail
	}))
	rows.Frame = encoded.Bytes()
	return rows, err
}

// Unfold replaces the sequence with the one whose Frame this is, and returns its parts for the caller to
// fill. A model with checkpoints must then Restore one. llama.cpp trusts the frame. After an error the context needs Clear.
func (ctx *Context) Unfold(encoded []byte) (parts [][]byte, err error) {
	var f frame
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&f); err != nil {
		return nil, err
	}
	ctx.Clear()
	err = withStream(f.Size, func(stream []byte, spans *[]span) error {
		var wanted [][2]int
		at := 0
		for _, p := range f.Pieces {
			if at += copy(stream[at:], p.Own); p.IsPart {
				wanted = append(wanted, [2]int{at, p.Hole})
			}
			at += p.Hole
		}
		if c.stateSet(ctx.handle, &stream[0], uintptr(len(stream)), 0, 0) == 0 {
			return errors.New("llama.cpp could not read its state")
		}
		found := map[[2]int][]byte{}
		for _, s := range *spans {
			found[[2]int{s.at, len(s.memory)}] = s.memory
		}
		for _, place := range wanted {
			if parts = append(parts, found[place]); found[place] == nil {
				return errors.New("llama.cpp lays the state out in another way")
			}
		}
		return nil
	})
	return parts, err
}
