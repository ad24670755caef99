//go:build unix

package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/models/hub/hubtest"
)

func TestServeShowsThePage(t *testing.T) {
	hubtest.New(t)
	t.Setenv("BIGMOE_API_KEY", "")
	model := smallModel(t)
	c := program(t, "serve", model, "--port", "0", "-t", "1", "--no-state", "--models", filepath.Dir(model))
	must(t, c.Start())
	c.await("ready", func() bool { return strings.Contains(c.log.String(), "ready") })
	url := regexp.MustCompile(`the page is at (\S+)`).FindStringSubmatch(c.log.String())[1]
	for path, words := range map[string]string{"": "<title>BigMoe", "app/models": `"place":"folder"`, "app/status": `"id":"file-`} {
		response, err := http.Get(url + path)
		must(t, err)
		body, err := io.ReadAll(response.Body)
		must(t, err)
		must(t, response.Body.Close())
		contains(t, string(body), words)
	}
	must(t, c.Process.Signal(os.Interrupt))
	c.exits(0)
	program(t, "serve", "--route-trace", filepath.Join(t.TempDir(), "trace")).exits(1, "name it")
}

func TestServeSaysWhenItIsLossyAndWhenTracingEnds(t *testing.T) {
	hubtest.New(t)
	t.Setenv("BIGMOE_API_KEY", "")
	c := program(t, "serve", smallModel(t), "--port", "0", "-t", "1", "--no-state", "--cache-aware", "0.15", "--route-trace", filepath.Join(t.TempDir(), "trace"))
	must(t, c.Start())
	says := func(pattern string) {
		c.await(pattern, func() bool { return regexp.MustCompile(pattern).MatchString(c.log.String()) })
	}
	says(`(?s)answers are lossy.*ready`)
	url := regexp.MustCompile(`the page is at (\S+)`).FindStringSubmatch(c.log.String())[1]
	post := func(path, body string) {
		response, err := http.Post(url+path, "application/json", strings.NewReader(body))
		must(t, err)
		must(t, response.Body.Close())
	}
	post("v1/completions", `{"prompt":"Hello","max_tokens":2}`)
	says(`request 1: .*lossy \(cache-aware 0.15\)`)
	post("app/load", `{"id":"given","settings":{"experts_used":2}}`)
	says("tracing has ended")
	must(t, c.Process.Signal(os.Interrupt))
	c.exits(0)
}

func TestServeRefusesBadSamplingBeforeAnyModel(t *testing.T) {
	program(t, "serve", filepath.Join(t.TempDir(), "missing.gguf"), "--port", "0", "--top-p", "2").exits(1, "top-p must be between 0 and 1")
}
