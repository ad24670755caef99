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

	"github.com/bigmoe/bigmoe/internal/hub/hubtest"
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

func TestServeRefusesBadSamplingBeforeAnyModel(t *testing.T) {
	program(t, "serve", filepath.Join(t.TempDir(), "missing.gguf"), "--port", "0", "--top-p", "2").exits(1, "top-p must be between 0 and 1")
}
