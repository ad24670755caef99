package sandbox

import (
	"strings"

	"github.com/ardanlabs/jinja"
)

// An output is what has been printed, as pieces that are joined only once their size is known.
type output struct {
	pieces  []string
	loose   int   // the first piece that is not yet joined with its neighbours
	written int64 // by the innermost capture
}

const maxLoosePieces = 1024

func (g *guard) write(s string) {
	if s == "" {
		return
	}
	g.effects++
	g.written += int64(len(s))
	must(g.check(size{text: g.written}))
	if g.pieces = append(g.pieces, s); len(g.pieces)-g.loose == maxLoosePieces {
		joined := g.join(g.loose)
		g.pieces = append(g.pieces, joined)
		g.loose++
	}
}

// join takes the pieces from start on.
func (g *guard) join(start int) string {
	pieces := g.pieces[start:]
	s := strings.Join(pieces, "")
	if len(pieces) > 1 {
		g.spend(len(s))
	}
	clear(pieces)
	g.pieces = g.pieces[:start]
	return s
}

// capture returns what body prints.
func (f *frame) capture(body statement) value {
	g := f.guard
	start, loose, written := len(g.pieces), g.loose, g.written
	g.loose, g.written = start, 0
	if body(f) != proceed {
		failf("break or continue stands outside a loop")
	}
	g.loose, g.written = loose, written
	return jinja.NewString(g.join(start))
}
