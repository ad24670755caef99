package llama

import "context"

// A Format follows an answer's text, and says how it may go on.
type Format interface {
	Allows(ctx context.Context, more []byte) (bool, error)
	Accept(ctx context.Context, more []byte) error
	Complete() bool
}

// A formatter applies a Format to tokens.
type formatter struct {
	Format
	vocab *Vocab
}

func (f *formatter) allows(ctx context.Context, t Token) (bool, error) {
	return f.allowsPiece(ctx, f.vocab.Piece(nil, t, true), f.vocab.Ends(t))
}

func (f *formatter) allowsPiece(ctx context.Context, piece []byte, ends bool) (bool, error) {
	if ends {
		return f.Complete(), nil
	} else if len(piece) == 0 { // it could be chosen for ever
		return false, nil
	}
	return f.Allows(ctx, piece)
}

func (f *formatter) accept(ctx context.Context, t Token) error {
	if f.vocab.Ends(t) {
		return nil
	}
	return f.Accept(ctx, f.vocab.Piece(nil, t, true))
}

// strikeOut makes impossible each token of the vocabulary that is not allowed.
func (f *formatter) strikeOut(ctx context.Context, all []tokenData) error {
	p, err := f.vocab.pieces(ctx)
	if err != nil {
		return err
	}
	for t := range all {
		if allowed, err := f.allowsPiece(ctx, p.text[p.offsets[t]:p.offsets[t+1]], p.ends[t]); err != nil {
			return err
		} else if !allowed {
			all[t].logit = impossible
		}
	}
	return nil
}

// pieces has the bytes of every token. Asking llama.cpp for them takes far longer than matching them.
type pieces struct {
	text    []byte
	offsets []int32
	ends    []bool
}

func (v *Vocab) pieces(ctx context.Context) (*pieces, error) {
	if p := v.allPieces.Load(); p != nil {
		return p, nil
	}
	p := &pieces{offsets: []int32{0}}
	for t := range Token(v.Size()) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		p.text = v.Piece(p.text, t, true)
		p.offsets, p.ends = append(p.offsets, int32(len(p.text))), append(p.ends, v.Ends(t))
	}
	v.allPieces.Store(p)
	return p, nil
}
