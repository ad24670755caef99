package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/server"
	"github.com/bigmoe/bigmoe/internal/front/server/servertest"
)

const streamHello = `{"stream":true,` + hello + "}"

var brisk = server.Config{KeepAlive: 10 * time.Millisecond, Grace: 200 * time.Millisecond}

// gated serves a model whose requests each wait for a value from the gate, and end with it.
func gated(t *testing.T, config server.Config) (servertest.Running, *servertest.Scripted, chan<- error) {
	model, gate := servertest.Script(t, servertest.Template, "ok"), make(chan error)
	model.Before = func(ctx context.Context, _ bigmoe.Request) error {
		select {
		case err := <-gate:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return servertest.Start(t, config, model), model, gate
}

func expectOK(t *testing.T, r *http.Response) {
	t.Helper()
	if got, err := readAnswer(r); err != nil || got.text != "ok" || got.finish == "" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestLoadingAndSwapping(t *testing.T) {
	s, first, _ := gated(t, brisk)
	running, waiting := streamOf(open(t, s.URL+chatPath, streamHello)), streamOf(open(t, s.URL+messagesPath, streamHello))
	err := s.Load(func() (server.Model, error) {
		if !first.Closed.Load() {
			t.Error("two models at once")
		}
		call(t, 503, s.URL+"/health", "").expect(t, "status", "loading")
		call(t, 503, s.URL+messagesPath, streamHello).expect(t, "error.type", "overloaded_error")
		return servertest.Script(t, servertest.Template, "ok"), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	running.until(t, "error").expect(t, "error.code", "unloaded")
	waiting.until(t, "error").expect(t, "type", "error")
	call(t, 200, s.URL+"/health", "").expect(t, "status", "ok")
	expectOK(t, open(t, s.URL+chatPath, streamHello))

	if err := s.Unload(); err != nil {
		t.Fatal(err)
	}
	call(t, 503, s.URL+"/v1/models", "").expect(t, "error.code", "no_model")
	if err := s.Load(func() (server.Model, error) { return nil, io.EOF }); !errors.Is(err, io.EOF) {
		t.Error(err)
	}
	call(t, 503, s.URL+"/health", "").expect(t, "status", "no_model")
}

func TestKeepAlivesThroughQueueAndPrefill(t *testing.T) {
	config := brisk
	config.Patience = 300 * time.Millisecond
	s, _, gate := gated(t, config)
	for _, path := range chatPaths {
		running := streamOf(open(t, s.URL+path, streamHello))
		waiting := streamOf(open(t, s.URL+path, streamHello))
		whole := open(t, s.URL+path, "{"+hello+"}") // its headers come with the first padding
		for range 40 {                              // longer than the patience, which must not cut a wait short
			running.until(t, "prompt_progress.total")
			waiting.until(t, "queue_position").expect(t, "queue_position", "1")
		}
		gate <- nil
		gate <- nil
		gate <- nil
		running.until(t, "timings")
		waiting.until(t, "timings")
		expectOK(t, whole)
	}
}

func TestEngineFailureIsNeverAnAnswer(t *testing.T) {
	failure := errors.New("model.gguf: read failed")
	s, _, gate := gated(t, brisk)
	for _, path := range chatPaths {
		events := streamOf(open(t, s.URL+path, streamHello))
		gate <- failure
		events.until(t, "error").expect(t, "error.message", failure.Error())

		padded := open(t, s.URL+path, "{"+hello+"}")
		gate <- failure
		if _, err := io.ReadAll(padded.Body); err == nil {
			t.Error("a failure after padding reads as a whole response")
		}
	}
	s, _, gate = gated(t, server.Config{})
	go func() { gate <- failure }()
	call(t, 500, s.URL+chatPath, "{"+hello+"}").expect(t, "error.type", "server_error")
}

func TestQueueIsBoundedAndFair(t *testing.T) {
	s, model, gate := gated(t, server.Config{KeepAlive: 30 * time.Millisecond, Grace: 50 * time.Millisecond})
	join := func(client string) *http.Response {
		return open(t, s.URL+chatPath, `{"stream":true,`+conversation("user", client)+"}", "User-Agent", client)
	}
	for range 24 {
		join("a")
	}
	if refused := join("a"); refused.StatusCode != 429 || refused.Header.Get("Retry-After") == "" {
		t.Errorf("past a client's share: %v", refused)
	}
	for range 6 {
		join("b")
	}
	join("c")
	leaver := join("d")
	call(t, 503, s.URL+chatPath, streamHello).expect(t, "error.code", "queue_full")
	leaver.Body.Close()
	awaitMetric(t, s.URL, "bigmoe_requests_queued 30")

	events := streamOf(open(t, s.URL+"/events", ""))
	var order []string
	for range 6 {
		gate <- nil
		events.until(t, "processed") // the next has begun
		r, _ := model.Last()
		order = append(order, r.Messages[0].Content)
	}
	if want := strings.Fields("b c a b a b"); !slices.Equal(order, want) {
		t.Errorf("after a, served %v, want %v", order, want)
	}
}

func TestDisconnectCancels(t *testing.T) {
	s, _, _ := gated(t, server.Config{})
	for i, body := range []string{streamHello, "{" + hello + "}"} {
		conn := sendRaw(t, s.URL, fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", chatPath, len(body), body))
		awaitMetric(t, s.URL, "bigmoe_requests_running 1")
		conn.Close()
		awaitMetric(t, s.URL, fmt.Sprintf(`bigmoe_requests_total{finish="cancelled"} %d`, i+1))
		awaitMetric(t, s.URL, "bigmoe_requests_running 0")
	}
}

func sendRaw(t *testing.T, url, text string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err == nil {
		t.Cleanup(func() { conn.Close() })
		_, err = io.WriteString(conn, text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestStalledClientsAreDropped(t *testing.T) {
	model, flood := servertest.Script(t, servertest.Template, "ok"), strings.Repeat("x", 1<<20)
	model.Before = func(ctx context.Context, r bigmoe.Request) error {
		for range 64 { // more than a socket holds
			r.OnEvent(bigmoe.Event{Delta: bigmoe.Delta{Text: flood}})
		}
		<-ctx.Done()
		return ctx.Err()
	}
	s := servertest.Start(t, server.Config{Patience: 300 * time.Millisecond}, model)
	open(t, s.URL+chatPath, streamHello) // and never read
	awaitMetric(t, s.URL, `bigmoe_requests_total{finish="cancelled"} 1`)

	conn := sendRaw(t, s.URL, "POST "+chatPath+" HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{")
	_ = conn.SetReadDeadline(time.Now().Add(20 * time.Second))
	if reply, err := io.ReadAll(conn); err != nil || strings.Contains(string(reply), "200 OK") {
		t.Errorf("half a body: %q, %v", reply, err)
	}
}

func TestShutdown(t *testing.T) {
	s, model, gate := gated(t, server.Config{KeepAlive: 10 * time.Millisecond, Grace: time.Second})
	finishing, cut := open(t, s.URL+chatPath, streamHello), streamOf(open(t, s.URL+chatPath, streamHello))
	events, stopped := open(t, s.URL+"/events", ""), make(chan error)
	go func() { stopped <- s.Stop() }()
	if _, err := io.ReadAll(events.Body); err != nil { // it ends as the shutdown begins
		t.Error(err)
	}
	gate <- nil
	expectOK(t, finishing)
	cut.until(t, "error").expect(t, "error.code", "stopping")
	if err := <-stopped; err != nil || !model.Closed.Load() {
		t.Errorf("closed %v, %v", model.Closed.Load(), err)
	}
	if s.Load(func() (server.Model, error) { return model, nil }) == nil {
		t.Error("a model was loaded that nothing would close")
	}
}

func TestSlowListenerNeverSlowsGeneration(t *testing.T) {
	model := servertest.Script(t, servertest.Template, "ok")
	model.Before = func(_ context.Context, r bigmoe.Request) error {
		for range 100_000 { // more than a socket holds
			r.OnEvent(bigmoe.Event{Step: &bigmoe.Step{}})
		}
		return nil
	}
	s := servertest.Start(t, server.Config{Patience: time.Hour, Grace: 50 * time.Millisecond}, model)
	open(t, s.URL+"/events", "") // and never read
	expectOK(t, open(t, s.URL+chatPath, streamHello))
	for range 15 {
		open(t, s.URL+"/events", "")
	}
	call(t, 503, s.URL+"/events", "").expect(t, "error.code", "too_many_listeners")
}
