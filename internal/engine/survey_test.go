package engine

import (
	"testing"

	"github.com/bigmoe/bigmoe/internal/engine/plan"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
)

// mustPlanALongContext requires the plan to count all that llama.cpp allocates for a long context.
func mustPlanALongContext(t *testing.T, path string) {
	t.Helper()
	e := open(t, path, Config{Request: plan.Request{Context: 16384, Batch: plan.BaseBatch}})
	need, err := graph.NewSurvey(e.model).Measure(llama.ContextParams{Length: e.plan.Context, Batch: e.plan.Batch, Threads: 1}, 1)
	if err != nil || need.State+need.Compute > e.facts.Longest(e.plan) {
		t.Errorf("planned %d bytes for %+v, %v", e.facts.Longest(e.plan), need, err)
	}
}

func TestPlanCountsALongContext(t *testing.T) {
	for _, arch := range routers {
		t.Run(string(arch), func(t *testing.T) {
			mustPlanALongContext(t, synthtest.Model(t, synth.Spec{Architecture: arch, Layers: 2}))
		})
	}
}

// Until a context outgrows the sliding window, a checkpoint grows with it.
func TestPlanCountsCheckpointsOfAWideWindow(t *testing.T) {
	const length, checkpoints = 512, 3
	e := open(t, synthtest.Model(t, synth.Spec{Architecture: synth.Fused, Layers: 2}), Config{Request: plan.Request{Context: length, Threads: 1, Checkpoints: checkpoints}})
	if _, err := e.Decode(t.Context(), madeUpPrompt(length-8, 200), 1); err != nil {
		t.Fatal(err)
	}
	need := checkpoints * int64(e.context.CheckpointSize())
	if need += e.facts.State.Fixed + length*e.facts.State.PerToken; need > e.facts.Longest(e.plan)-e.plan.Compute {
		t.Errorf("planned %d bytes for %d", e.facts.Longest(e.plan)-e.plan.Compute, need)
	}
}
