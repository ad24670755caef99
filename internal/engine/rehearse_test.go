package engine

import (
	"testing"

	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama"
)

func TestModelRunsWhereNoChildCanStart(t *testing.T) {
	path := synthtest.Model(t, synth.Spec{Layers: 2})
	want := stock(t, path, small(), 5)
	t.Setenv("BIGMOE_CHILD_JOB", "another") // a child starts none of its own
	if p := startRehearsal(path, nil, llama.Quantised{}); p != nil {
		p.Close()
		t.Fatal("a child started")
	}
	mustMatch(t, open(t, path, small()), want)
}
