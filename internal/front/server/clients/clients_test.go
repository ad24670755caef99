package clients

import (
	"net/http"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/server"
	"github.com/bigmoe/bigmoe/internal/front/server/servertest"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

const (
	key = "sesame"
	// calling is spelled as a model would, and not as the template does.
	calling = "<think>\nHm.\n</think>\n\nWait.\n<tool_call>\n" + `{"name":"weather","arguments":{"city":"Z\u00fcrich","days":2}}` +
		"\n</tool_call>\n<tool_call>\n" + `{"name":"weather","arguments":{"city":"<Oslo>"}}` + "\n</tool_call>"
	answering = "It is sunny 🙂"
)

var (
	// The clients must take keep-alives in their stride, so there are many.
	config = server.Config{APIKey: key, KeepAlive: time.Millisecond}
	web    = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}} // no proxy
	city   = map[string]any{"city": map[string]any{"type": "string"}}
)

// realEngine computes one token at a time, so that reusing a prefix cannot change an answer's bits.
func realEngine(t *testing.T) string {
	model := servertest.Open(t, synthtest.Model(t, synth.Spec{Layers: 2}), bigmoe.Options{Batch: 1, Context: 256})
	return servertest.Start(t, config, model).URL
}

func scriptedTools(t *testing.T) string {
	return servertest.Start(t, config, servertest.Script(t, servertest.Template, calling, answering)).URL
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
