package server

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
)

// The most requests that are being read, waiting or answered: in all, and of one client.
const maxRequests, maxPerClient = 32, 24

// A queue bounds requests and gives clients the model in turn.
type queue struct {
	mu       sync.Mutex
	admitted []*ticket
	line     []*ticket // the first has the model
}

type ticket struct {
	queue  *queue
	client string
	called chan struct{}
}

// clientOf tells programs apart by their name, since on loopback all have one address.
func clientOf(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host + " " + r.UserAgent()
}

// admit returns a ticket, which must be given back with leave.
func (q *queue) admit(client string) (*ticket, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if own, _ := split(q.admitted, client); len(own) >= maxPerClient {
		return nil, refusal(http.StatusTooManyRequests, "rate_limit_exceeded", "this client already has %d requests under way; wait for one to end", maxPerClient)
	}
	if len(q.admitted) >= maxRequests {
		return nil, refusal(http.StatusServiceUnavailable, "queue_full", "%d requests are already under way; try again later", maxRequests)
	}
	t := &ticket{queue: q, client: client, called: make(chan struct{})}
	q.admitted = append(q.admitted, t)
	return t, nil
}

func split(tickets []*ticket, client string) (own, others []*ticket) {
	for _, t := range tickets {
		if t.client == client {
			own = append(own, t)
		} else {
			others = append(others, t)
		}
	}
	return own, others
}

func (t *ticket) leave() {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.admitted = slices.DeleteFunc(q.admitted, func(other *ticket) bool { return other == t })
}

// inTurn runs work when the model is the ticket's, unless ctx ends first.
func (t *ticket) inTurn(ctx context.Context, work func() error) error {
	t.joinLine()
	defer t.leaveLine()
	select {
	case <-t.called:
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t *ticket) joinLine() {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.line = append(q.line, t); len(q.line) == 1 {
		close(t.called)
	}
}

// leaveLine sends the other requests of a client that has had its turn to the back.
func (t *ticket) leaveLine() {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.Index(q.line, t)
	if q.line = slices.Delete(q.line, at, at+1); at == 0 && len(q.line) > 0 {
		own, others := split(q.line, t.client)
		q.line = append(others, own...)
		close(q.line[0].called)
	}
}

// ahead counts the requests before this one in the line as it stands.
func (t *ticket) ahead() int {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	return max(0, slices.Index(t.queue.line, t))
}

func (q *queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.line)
}
