package session

import (
	"context"
	"slices"
	"sync"
)

// A Line gives clients the model in turn. Its zero value is empty, and it is safe for concurrent use.
type Line struct {
	mu     sync.Mutex
	places []*place // the first has the model
}

// barrier is a client that passes nobody who came before it.
const barrier = "\x00"

type place struct {
	client string
	moved  chan struct{}
}

// Wait returns when it is this caller's turn, which lasts until leave, unless ctx ends first.
// tell, if set, is given the number ahead: at once, when the line moves, and 0 at the turn.
func (l *Line) Wait(ctx context.Context, client string, tell func(ahead int)) (leave func(), err error) {
	p := &place{client, make(chan struct{}, 1)}
	l.mu.Lock()
	l.places = append(l.places, p)
	l.mu.Unlock()
	for ctx.Err() == nil {
		l.mu.Lock()
		ahead := slices.Index(l.places, p)
		l.mu.Unlock()
		if tell != nil {
			tell(ahead)
		}
		if ahead == 0 {
			return func() { l.leave(p) }, nil
		}
		select {
		case <-p.moved:
		case <-ctx.Done():
		}
	}
	l.leave(p)
	return nil, context.Cause(ctx)
}

// takeIfEmpty is Wait for what is worth no waiting. It returns nil if anyone is in the line.
func (l *Line) takeIfEmpty() (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.places) > 0 {
		return nil
	}
	p := &place{}
	l.places = append(l.places, p)
	return func() { l.leave(p) }
}

// leave sends the other requests of a client that has had its turn to the back.
func (l *Line) leave(p *place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var others, own []*place
	for _, other := range l.places {
		if other == p {
			continue
		} else if other.client == barrier {
			others, own = slices.Concat(others, own, []*place{other}), nil
		} else if l.places[0] == p && other.client == p.client {
			own = append(own, other)
		} else {
			others = append(others, other)
		}
		select {
		case other.moved <- struct{}{}:
		default:
		}
	}
	l.places = append(others, own...)
}
