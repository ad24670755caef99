package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// A dict is a JSON object to be sent.
type dict = map[string]any

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// A response writes JSON or server-sent events to a client that may be slow or gone.
type response struct {
	w        http.ResponseWriter
	dialect  dialect
	patience time.Duration
	metrics  *meters

	sent string // the content type, once the status has gone out
	err  error  // of the first write that failed; later ones are dropped
}

const typeJSON, typeEvents = "application/json", "text/event-stream"

func (s *Server) respond(w http.ResponseWriter, r *http.Request) *response {
	return &response{w: w, dialect: dialectOf(r), patience: s.config.Patience, metrics: s.metrics}
}

func (p *response) write(status int, contentType string, data []byte) {
	if p.err != nil {
		return
	}
	if p.sent == "" {
		p.sent = contentType
		p.w.Header().Set("Content-Type", contentType)
		p.w.Header().Set("Cache-Control", "no-store")
		p.w.Header().Set("X-Accel-Buffering", "no")
		p.w.WriteHeader(status)
	}
	control := http.NewResponseController(p.w)
	if p.err = control.SetWriteDeadline(time.Now().Add(p.patience)); p.err != nil {
		return
	}
	if _, p.err = p.w.Write(data); p.err == nil {
		p.err = control.Flush()
	}
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only our own values are encoded
	}
	return data
}

func (p *response) json(status int, value any) {
	p.write(status, typeJSON, append(encode(value), '\n'))
}

// pad keeps a connection alive with whitespace, which may come before any JSON.
func (p *response) pad() { p.write(http.StatusOK, typeJSON, []byte("\n")) }

// event sends a server-sent event. Its name may be empty.
func (p *response) event(name string, value any) {
	if name != "" {
		name = "event: " + name + "\n"
	}
	p.frame(fmt.Appendf(nil, "%sdata: %s\n\n", name, encode(value)))
}

func (p *response) frame(data []byte) { p.write(http.StatusOK, typeEvents, data) }

// fail ends the response with an error, in the best way that is left.
func (p *response) fail(err error) {
	e := p.dialect.classify(err)
	p.metrics.failed(e.code)
	body := p.dialect.errorBody(e)
	switch {
	case p.sent == typeEvents && p.dialect == anthropic:
		p.event("error", body)
	case p.sent == typeEvents:
		p.event("", body)
	case p.sent == typeJSON:
		// A 200 has gone out. Only a broken connection keeps a client from taking this for an answer.
		p.json(e.status, body)
		panic(http.ErrAbortHandler)
	default:
		switch e.status {
		case http.StatusTooManyRequests, http.StatusServiceUnavailable:
			p.w.Header().Set("Retry-After", "5")
		case http.StatusUnauthorized:
			p.w.Header().Set("WWW-Authenticate", "Bearer")
		}
		p.json(e.status, body)
	}
}
