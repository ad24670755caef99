package page_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/page"
	"github.com/bigmoe/bigmoe/internal/front/server"
	"github.com/bigmoe/bigmoe/internal/front/server/servertest"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/models/hub"
	"github.com/bigmoe/bigmoe/internal/models/local/localtest"
)

// startOpening is a site whose models a and b are opened by open. It has loaded a.
func startOpening(t *testing.T, keepAlive time.Duration, open func(ctx context.Context, name string) (server.Model, error)) *site {
	s := &site{t: t, folder: t.TempDir(), Running: servertest.Start(t, server.Config{APIKey: key, KeepAlive: keepAlive}, nil)}
	var err error
	s.app, err = page.Mount(context.Background(), s.Server, page.Config{
		Hub: &hub.Hub{Dir: t.TempDir()}, Folder: s.folder,
		Open: func(ctx context.Context, path string, _ bigmoe.Options) (server.Model, error) {
			return open(ctx, filepath.Base(path))
		},
	})
	must(t, err)
	t.Cleanup(s.app.Close)
	writeModel(t, s.folder, "a.gguf", 1)
	writeModel(t, s.folder, "b.gguf", 1)
	expect(t, s.load(s.id("a"), dict{"context": 512, "memory": "2G", "experts_used": 2}), "model.name", "a")
	return s
}

func (s *site) id(name string) string { return s.stored().Get(`#(name=="` + name + `").id`).String() }

func TestAFailedLoadNeverCostsTheWorkingModel(t *testing.T) {
	var hang atomic.Bool
	s := startOpening(t, time.Minute, func(ctx context.Context, name string) (server.Model, error) {
		if name == "a.gguf" {
			return servertest.Script(t, servertest.Template, "ok"), nil
		} else if hang.Load() {
			<-ctx.Done()
		}
		return nil, errors.New("the disk failed")
	})
	half := writeModel(t, s.folder, "half.gguf", 1)[0]
	must(t, os.Truncate(half, 300_000))
	for _, found := range []struct {
		name, why string
		settings  dict
	}{{"half", "cut short", nil}, {"b", "memory", dict{"memory": "20M"}}, {"a", "99", dict{"experts_used": 99}}} {
		status := s.load(s.id(found.name), found.settings)
		says(t, status.Get("failure").String(), found.why)
		expect(t, status, "failed.name", found.name, "failed.kept", "a", "model.load", "1")
	}
	says(t, s.await("/app/models", `stored.#(problem%"*cut short*").name`, "half").Raw, "half")

	expect(t, s.load(s.id("b"), nil), "failure", "the disk failed", "failed.kept", "a", "model.name", "a", "model.chosen.context", "512")
	says(t, s.call(400, "/v1/chat/completions", dict{"model": "b", "messages": hello["messages"]}).Raw, "the disk failed")
	expect(t, s.call(200, "/v1/chat/completions", hello), "model", "a")

	hang.Store(true)
	s.call(200, "/app/load", dict{"id": s.id("b")})
	s.await("/app/status", "loading.stage", "Planning")
	s.call(200, "/app/cancel-load", dict{"id": s.id("b")})
	expect(t, s.await("/app/status", "loading", ""), "failure", "", "model.name", "a")
}

// startHeld is a site that has loaded a. Each later load waits to be cancelled, or for its outcome.
func startHeld(t *testing.T) (s *site, outcome chan<- error) {
	outcomes := make(chan error, 1)
	outcomes <- nil
	return startOpening(t, time.Minute, func(ctx context.Context, name string) (server.Model, error) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case err := <-outcomes:
			return servertest.Script(t, servertest.Template, name), cmp.Or(ctx.Err(), err)
		}
	}), outcomes
}

func TestCancellingNeverCostsTheWorkingModel(t *testing.T) {
	s, outcome := startHeld(t)
	a, b := dict{"id": s.id("a")}, dict{"id": s.id("b")}
	loadB := func() {
		s.call(200, "/app/load", b)
		s.await("/app/status", "loading.stage", "Planning")
	}
	cancelAgain := func() {
		t.Helper()
		s.call(200, "/app/cancel-load", a)
		s.call(200, "/app/cancel-load", b)
	}
	for _, end := range []func(){
		func() { s.call(200, "/app/cancel-load", b) },
		func() { s.call(200, "/app/unload", dict{}) },
		func() { outcome <- errors.New("the disk failed") },
	} {
		loadB()
		end()
		s.await("/app/status", "loading.cause", "back")
		cancelAgain()
		s.call(200, "/app/unload", dict{})
		s.call(409, "/app/unload", a)
		outcome <- nil
		s.await("/app/status", "loading", "")
		cancelAgain()
		expect(t, s.call(200, "/v1/chat/completions", hello), "model", "a")
	}
	s.call(200, "/app/unload", a)
	expect(t, s.call(200, "/app/status", nil), "model", "", "failure", "")

	// A tab that lags behind touches neither another model's load, nor the model once it is served.
	loadB()
	s.call(200, "/app/cancel-load", a)
	outcome <- nil
	s.await("/app/status", "loading", "")
	s.call(200, "/app/cancel-load", b)
	s.call(200, "/app/unload", a)
	expect(t, s.call(200, "/app/status", nil), "model.name", "b")

	expect(t, s.load(s.id("a"), dict{"experts_used": 99}), "failed.kept", "b")
	cancelAgain()
	expect(t, s.call(200, "/app/status", nil), "model.name", "b")
	s.call(200, "/app/unload", dict{})
	expect(t, s.call(200, "/app/status", nil), "model", "")
}

func TestARequestThatMustFailUnloadsNothing(t *testing.T) {
	opening, goOn := make(chan struct{}, 9), make(chan struct{})
	s := startOpening(t, 10*time.Millisecond, func(_ context.Context, name string) (server.Model, error) {
		if name == "b.gguf" {
			opening <- struct{}{}
			<-goOn
		}
		return servertest.Script(t, servertest.Template, name), nil
	})
	must(t, os.Truncate(writeModel(t, s.folder, "half.gguf", 1)[0], 300_000))
	_, err := synth.Write(filepath.Join(s.folder, "bare.gguf"), synth.Spec{Layers: 1, NoTemplate: true})
	must(t, err)

	s.call(200, "/app/load", dict{"id": s.id("b")})
	<-opening
	waiting := s.stream(`{"model":"half","input":"Hi","stream":true}`)
	close(goOn)
	says(t, waiting(), "cut short")
	expect(t, s.await("/app/status", "loading", ""), "model.name", "b", "model.load", "2")

	says(t, s.stream(`{"model":"bare","instructions":"Be brief.","input":"Hi","stream":true}`)(), "bare has no chat template")
	expect(t, s.call(200, "/app/status", nil), "model.name", "b")
	expect(t, s.call(200, "/api/generate", dict{"model": "bare", "prompt": "Hi", "stream": false}), "response", "bare.gguf")
}

// stream returns at a response's first sign of life. Its result waits for the rest.
func (s *site) stream(body string) (rest func() string) {
	request, err := http.NewRequest(http.MethodPost, s.URL+"/v1/responses", strings.NewReader(body))
	must(s.t, err)
	request.Header.Set("X-Api-Key", key)
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	return func() string {
		defer response.Body.Close()
		all, _ := io.ReadAll(response.Body)
		return string(all)
	}
}

func TestALoadWaitsForTheAnswerAndKeepsTheLimits(t *testing.T) {
	answering, goOn := make(chan struct{}, 9), make(chan struct{})
	s := startOpening(t, 10*time.Millisecond, func(_ context.Context, name string) (server.Model, error) {
		model := servertest.Script(t, servertest.Template, name)
		model.Before = func(ctx context.Context, _ bigmoe.Request) error {
			answering <- struct{}{}
			<-goOn
			return ctx.Err()
		}
		return model, nil
	})
	ask := func(name string) {
		expect(t, s.call(200, "/v1/chat/completions", dict{"model": name, "messages": hello["messages"]}), "choices.0.message.content", name+".gguf", "model", name)
	}
	var client sync.WaitGroup
	client.Go(func() { ask("a") })
	<-answering
	s.call(200, "/app/load", dict{"id": s.id("a"), "settings": dict{"context": 768, "memory": "1G", "experts_used": 2}})
	s.await("/app/status", "loading.stage", "Waiting for the answer to end")
	waiting := s.stream(`{"model":"a","input":"Hi","stream":true}`)
	close(goOn)
	client.Wait()
	if stream := waiting(); !strings.HasPrefix(stream, ":\n\n") || !strings.Contains(stream, "response.completed") {
		t.Errorf("the request that waited got %s", stream)
	}
	s.await("/app/status", "loading", "")

	ask("b")
	expect(t, s.call(200, "/app/status", nil), "model.chosen", `{"memory":"1G"}`)
	ask("a")
	expect(t, s.call(200, "/app/status", nil), "model.settings.context", "768", "model.settings.experts_used", "2")
}

func TestDeletingALinkLeavesItsModel(t *testing.T) {
	s := start(t)
	h, outside := localtest.Home{T: t}, writeModel(t, t.TempDir(), "m.gguf", 1)[0]
	h.Link(outside, filepath.Join(s.folder, "a.gguf"))
	h.Link(outside+".gone", filepath.Join(s.folder, "b.gguf"))
	h.Write(filepath.Join(s.folder, "imatrix.gguf"), []byte("GGUF"))
	expect(t, s.stored(), "#.link", "[true,true]")
	says(t, s.call(409, "/app/load", dict{"id": s.id("b")}).Raw, "cannot be reached")
	expect(t, s.load(s.id("a"), nil), "model.name", "a")
	s.call(409, "/app/delete", dict{"id": s.id("a")})
	s.call(200, "/app/unload", dict{})
	s.call(200, "/app/delete", dict{"id": s.id("a")})
	s.call(200, "/app/delete", dict{"id": s.id("b")})
	if expect(t, s.stored(), "#", "0"); !exists(outside) {
		t.Error("the link's model was deleted")
	}
}
