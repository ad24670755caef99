package bigmoe_test

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
)

var modelPath string

func TestMain(m *testing.M) {
	if err := bigmoe.Setup(context.Background(), nil); err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "bigmoe")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	modelPath = filepath.Join(dir, "model.gguf")
	if _, err := synth.Write(modelPath, synth.Spec{Layers: 2}); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, spec synth.Spec) string {
	t.Helper()
	spec.Layers, spec.Experts, spec.Used = 2, 4, 2
	return synthtest.Model(t, spec)
}

// open keeps no state on disk unless o names a folder.
func open(t *testing.T, path string, o bigmoe.Options) *bigmoe.Model {
	t.Helper()
	o.Threads, o.NoStateStore = 1, o.NoStateStore || o.StateDir == ""
	m, err := bigmoe.Open(t.Context(), path, o)
	must(t, err)
	t.Cleanup(func() { m.Close() })
	return m
}

// ask returns a greedy request for 24 tokens.
func ask(text string) bigmoe.Request {
	return bigmoe.Request{Messages: []bigmoe.Message{{Role: "user", Content: text}}, MaxTokens: 24, IgnoreEnd: true, Sampling: &bigmoe.Sampling{}}
}

func generate(t *testing.T, m *bigmoe.Model, r bigmoe.Request) bigmoe.Result {
	t.Helper()
	result, err := m.Generate(t.Context(), r)
	must(t, err)
	return result
}
