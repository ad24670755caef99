package server

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// The most requests that are being read, waiting or answered: in all, and of one client.
const maxRequests, maxPerClient = 32, 24

// A door bounds the requests under way. The order in which they get the model is the session's to keep.
type door struct {
	mu      sync.Mutex
	clients []string // one for each request
}

// clientOf tells programs apart by their name, since on loopback all have one address.
func clientOf(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host + " " + r.UserAgent()
}

// enter admits a request, which must leave.
func (d *door) enter(client string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if own := slices.DeleteFunc(slices.Clone(d.clients), func(c string) bool { return c != client }); len(own) >= maxPerClient {
		return refusal(http.StatusTooManyRequests, "rate_limit_exceeded", "this client already has %d requests under way; wait for one to end", maxPerClient)
	}
	if len(d.clients) >= maxRequests {
		return refusal(http.StatusServiceUnavailable, "queue_full", "%d requests are already under way; try again later", maxRequests)
	}
	d.clients = append(d.clients, client)
	return nil
}

func (d *door) leave(client string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	at := slices.Index(d.clients, client)
	d.clients = slices.Delete(d.clients, at, at+1)
}
