//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/models/hub/hubtest"
)

func TestServeSurvivesAFileThatAbortsLlamaCpp(t *testing.T) {
	hubtest.New(t)
	t.Setenv("BIGMOE_API_KEY", "")
	dir := t.TempDir()
	bad := filepath.Join(dir, "bad.gguf")
	must(t, os.Rename(damage{model: "attention", key: "qwen3moe.expert_used_count"}.write(t), bad))
	must(t, os.Rename(smallModel(t), filepath.Join(dir, "good.gguf")))
	c := program(t, "serve", smallModel(t), "--port", "0", "-t", "1", "--no-state", "--models", dir)
	must(t, c.Start())
	c.await("ready", func() bool { return strings.Contains(c.log.String(), "ready") })
	url := regexp.MustCompile(`the page is at (\S+)`).FindStringSubmatch(c.log.String())[1]
	read := func(response *http.Response, err error) string {
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		return string(body)
	}
	post := func(path, body string) string {
		return read(http.Post(url+path, "application/json", strings.NewReader(body)))
	}
	var library struct{ Stored []struct{ ID, Name string } }
	must(t, json.Unmarshal([]byte(read(http.Get(url+"app/models"))), &library))
	load := func(name string) (status string) {
		for _, m := range library.Stored {
			if m.Name == name {
				post("app/load", fmt.Sprintf(`{"id":%q}`, m.ID))
			}
		}
		c.await("the end of the load", func() bool {
			status = read(http.Get(url + "app/status"))
			return !strings.Contains(status, `"loading":{`)
		})
		return status
	}
	contains(t, load("bad"), bad, "n_expert_used")
	load("good")
	contains(t, post("v1/completions", `{"prompt":"Hello","max_tokens":2,"temperature":0}`), `"completion_tokens":2`)
	must(t, c.Process.Signal(os.Interrupt))
	c.exits(0)
}
