package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/bigmoe/bigmoe"
)

// A format is one API's way to write an answer: whole, or as a stream. extra has our own fields.
type format interface {
	whole(r bigmoe.Result, extra dict) dict

	begin(out *response, first bigmoe.Prefill)
	progress(out *response, extra dict) // may come before begin
	delta(out *response, d bigmoe.Delta)
	end(out *response, r bigmoe.Result, extra dict)
}

// A mailbox takes the model's events without ever making it wait for a client.
// The context's length bounds it.
type mailbox struct {
	mu     sync.Mutex
	events []bigmoe.Event
	ready  chan struct{}
}

func (m *mailbox) put(e bigmoe.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events = append(m.events, e)
	select {
	case m.ready <- struct{}{}:
	default:
	}
}

func (m *mailbox) take() (events []bigmoe.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	events, m.events = m.events, nil
	return events
}

// generate runs the model in one goroutine, and writes to the client in this one.
func (s *Server) generate(ctx context.Context, x *exchange) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	mail, done := &mailbox{ready: make(chan struct{}, 1)}, make(chan error, 1)
	var result bigmoe.Result
	x.ahead.Store(-1)
	go func() {
		defer x.release()
		var err error
		result, err = s.run(ctx, x, mail)
		done <- err
	}()

	silence := s.config.KeepAlive
	if !x.stream {
		silence *= 6 // padding costs the chance of an error status, so it waits longer
	}
	quiet := time.NewTimer(silence)
	defer quiet.Stop()
	relay := relay{exchange: x}
	for {
		select {
		case <-mail.ready:
			if !relay.forward(mail.take()) {
				continue
			}
		case <-quiet.C:
			relay.keepAlive()
		case err := <-done:
			if relay.forward(mail.take()); err == nil {
				relay.finish(result)
			}
			return err
		}
		if quiet.Reset(silence); x.out.err != nil {
			hangUp()
		}
	}
}

// run has the model answer, and tells the metrics, the event stream and the log.
func (s *Server) run(ctx context.Context, x *exchange, mail *mailbox) (bigmoe.Result, error) {
	var number int64
	onWait := func(ahead int) {
		if s.waits(x, ahead); ahead == 0 {
			number = s.events.requests.Add(1)
		}
	}
	var mapped time.Time
	onEvent := func(e bigmoe.Event) {
		if e.Step != nil {
			s.metrics.step(*e.Step)
			s.events.publish("step", stepEvent{number, *e.Step})
			if time.Since(mapped) >= mapInterval && s.events.heard() {
				mapped = time.Now()
				if layers := x.model.Experts(); layers != nil {
					s.events.publish("experts", expertsEvent(layers))
				}
			}
			return
		}
		if e.Prefill != nil {
			s.events.publish("prefill", merge(promptProgress(*e.Prefill), dict{"request": number}))
		}
		mail.put(e)
	}
	var r bigmoe.Result
	held, err := s.makeRoom(ctx, x)
	if err == nil {
		x.OnWait, x.OnEvent = onWait, onEvent
		r, err = x.model.Generate(ctx, x.Request)
	}
	x.Request = bigmoe.Request{} // a slow client may keep the exchange for long
	s.prompts.Release(held)
	if err != nil && ctx.Err() != nil {
		r.Finish, err = bigmoe.FinishCancelled, context.Cause(ctx)
	}
	if x.prepared(); x.ahead.Load() >= 0 {
		s.inLine.Add(-1)
	}
	if long, ok := errors.AsType[*bigmoe.TooLongError](err); ok { // agents answer this by compacting, and may never show it
		s.config.Log(fmt.Sprintf("refused a prompt of %d tokens, as the context holds %d: shorten the conversation%s", long.Tokens, long.Context, long.Bound.Remedy()))
	}
	if number == 0 { // it never reached the model
		return r, err
	}
	s.metrics.answered(r)
	s.events.publish("end", endEvent(number, r, x.info))
	line := fmt.Sprintf("request %d: %s, %d tokens after a prompt of %d (%d cached)", number, r.Finish, len(r.Tokens), r.PromptTokens, r.CachedTokens)
	if r.Finish == bigmoe.FinishError {
		line += ": " + err.Error()
	} else if figures := r.Stats.String(); figures != "" {
		line += ", " + figures
	}
	if !x.info.Lossless {
		line += ", " + x.info.Fidelity()
	}
	s.config.Log(line)
	return r, err
}

// A relay passes one answer to its client.
type relay struct {
	*exchange
	prefill *bigmoe.Prefill // the latest; nil while queued
	called  bool
}

// forward reports whether it wrote anything.
func (r *relay) forward(events []bigmoe.Event) (wrote bool) {
	for _, e := range events {
		switch {
		case e.Notice != "":
			r.notices = append(r.notices, e.Notice)
		case !r.stream, e.ToolCall != nil && r.oneCall && r.called:
		case e.Prefill != nil:
			if r.prefill == nil {
				r.format.begin(r.out, *e.Prefill)
			}
			r.prefill, wrote = e.Prefill, true
			r.keepAlive()
		default:
			r.called, wrote = r.called || e.ToolCall != nil, true
			r.format.delta(r.out, e.Delta)
		}
	}
	return wrote
}

func (r *relay) keepAlive() {
	switch ahead := r.ahead.Load(); {
	case ahead < 0: // it may yet be refused
	case !r.stream:
		r.out.pad()
	case r.prefill == nil:
		r.format.progress(r.out, dict{"queue_position": ahead})
	default:
		r.format.progress(r.out, dict{"prompt_progress": promptProgress(*r.prefill)})
	}
}

func (r *relay) finish(result bigmoe.Result) {
	if calls := result.Message.ToolCalls; r.oneCall && len(calls) > 1 {
		result.Message.ToolCalls = calls[:1]
		r.notices = append(r.notices, fmt.Sprintf("the model made %d tool calls; as asked, only the first is passed on", len(calls)))
	}
	if p := r.info.Plan; result.Finish == bigmoe.FinishContext {
		r.notices = append(r.notices, fmt.Sprintf("the context of %d tokens is full; for longer answers, shorten the conversation%s", p.Context, p.ContextBound.Remedy()))
	}
	extra := dict{"lossless": r.info.Lossless, "timings": timings(result)}
	if r.notices != nil {
		extra["notices"] = r.notices
	}
	if r.stream {
		r.format.end(r.out, result, extra)
	} else {
		r.out.json(http.StatusOK, r.format.whole(result, extra))
	}
}

// promptProgress and timings have llama.cpp's names, which some clients show.
func promptProgress(p bigmoe.Prefill) dict {
	return dict{"total": p.Total, "cache": p.Cached, "processed": p.Done}
}

func timings(r bigmoe.Result) dict {
	s := r.Stats
	return dict{
		"cache_n": r.CachedTokens, "prompt_n": s.Prefill.Tokens, "prompt_ms": s.Prefill.Wall.Seconds() * 1000, "prompt_per_second": s.PrefillRate(),
		"predicted_n": len(r.Tokens), "predicted_ms": s.Generating.Seconds() * 1000, "predicted_per_second": s.DecodeRate(),
	}
}
