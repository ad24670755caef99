package engine

import (
	"testing"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
	"github.com/bigmoe/bigmoe/internal/offheap"
	"github.com/bigmoe/bigmoe/internal/plan"
	"github.com/bigmoe/bigmoe/internal/synth"
	"github.com/bigmoe/bigmoe/internal/synth/synthtest"
)

// mustPlanALongContext requires the plan to count all that llama.cpp allocates for a long context.
func mustPlanALongContext(t *testing.T, path string) {
	t.Helper()
	e, err := Inspect(path)
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	if err := e.Prepare(Config{Request: plan.Request{Context: 16384, Batch: plan.BaseBatch}}); err != nil {
		t.Fatal(err)
	}
	need, err := graph.NewSurvey(e.Model).Measure(llama.ContextParams{Length: e.Plan.Context, Batch: e.Plan.Batch, Threads: 1}, 1)
	if err != nil || need.State+need.Compute > e.Plan.State+e.Plan.Compute {
		t.Errorf("planned %d of state and %d to compute, for %+v, %v", e.Plan.State, e.Plan.Compute, need, err)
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
	if need := e.Context.StateSize() + checkpoints*int64(len(e.Context.Checkpoint(new(offheap.Buffer)))); need > e.Plan.State {
		t.Errorf("planned %d bytes for %d", e.Plan.State, need)
	}
}
