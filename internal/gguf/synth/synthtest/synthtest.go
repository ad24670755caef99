// Package synthtest gives tests small models.
package synthtest

import (
	"path/filepath"
	"testing"

	"github.com/bigmoe/bigmoe/internal/gguf/synth"
)

// Shards writes a model that lasts as long as the test, and returns its files.
func Shards(t testing.TB, spec synth.Spec) []string {
	t.Helper()
	shards, err := synth.Write(filepath.Join(t.TempDir(), "model.gguf"), spec)
	if err != nil {
		t.Fatal(err)
	}
	return shards
}

// Model is Shards for a test that needs only a path to open.
func Model(t testing.TB, spec synth.Spec) string {
	t.Helper()
	return Shards(t, spec)[0]
}
