package grammar

import (
	"context"
	"fmt"
)

// A Matcher follows one text through a grammar. After an error it is of no more use.
//
// It is a finite automaton whose states are made when they are first needed, so
// that trying a whole vocabulary costs one look-up for most bytes.
type Matcher struct {
	*automaton
	current setID
	// The automaton's bytes after the last sweep and the last Accept, and the most that it grew between two Accepts.
	swept, accepted, burst int
}

const (
	sweepBytes = 4 << 20  // of states that are kept only because they may be needed again
	maxBytes   = 40 << 20 // what the plan can spare
)

var errTooAmbiguous = &SchemaError{Path: "#", Reason: fmt.Sprintf(
	"so many of its alternatives fit the answer so far that following them takes more than %d MiB", maxBytes>>20)}

// NewMatcher returns a matcher at the beginning of a text.
func (g *Grammar) NewMatcher() *Matcher {
	a := newAutomaton(g)
	return &Matcher{automaton: a, current: a.intern([]item{{at: g.rules[g.start.rule].alternatives[0], then: finished}})}
}

// Allows reports whether more can follow the text so far. It may end inside a character.
func (m *Matcher) Allows(ctx context.Context, more []byte) (bool, error) {
	to, err := m.follow(ctx, more)
	return to != dead, err
}

// Accept adds to the text.
func (m *Matcher) Accept(ctx context.Context, more []byte) (err error) {
	m.current, err = m.follow(ctx, more)
	m.burst = max(m.burst, m.bytes-m.accepted)
	// A sweep leaves room for a pass over the vocabulary, or each would make the same states again.
	if err == nil && m.bytes > 2*m.swept+m.burst+sweepBytes {
		fresh := newAutomaton(m.grammar)
		m.current = fresh.adopt(m.automaton, m.current, make([]setID, len(m.sets)))
		m.automaton, m.swept = fresh, fresh.bytes
	}
	m.accepted = m.bytes
	return err
}

// Complete reports whether the text may end here.
func (m *Matcher) Complete() bool { return m.state(m.current).complete }

func (m *Matcher) follow(ctx context.Context, text []byte) (setID, error) {
	at := m.current
	for _, b := range text {
		if s := m.states[at]; s == nil || s.next[b] == unknown {
			if ctx.Err() != nil {
				return dead, context.Cause(ctx)
			} else if m.bytes > maxBytes {
				return dead, errTooAmbiguous
			}
			m.link(m.state(at), b)
		}
		if at = m.states[at].next[b]; at == dead {
			break
		}
	}
	return at, nil
}
