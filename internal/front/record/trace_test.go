package record

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

func TestFormats(t *testing.T) {
	layer := bigmoe.Layer{Block: 1, Experts: 8, Used: 2, SliceBytes: []int64{10, 20}, DenseBytes: 7}
	info := bigmoe.Info{
		DirectIO: true, Path: "my models/a,=b\n.gguf", Architecture: "arch", Layers: []bigmoe.Layer{layer, layer}, Plan: bigmoe.Plan{Threads: 2, Readers: 4}}
	step, noted := bigmoe.Step{Phase: base.PrefillPhase, Position: 3, Tokens: 2}, &bigmoe.Trace{
		Routes: []base.Route{
			{Position: 3, Expert: 5, Weight: 1.0 / 3, Dropped: true}, {Position: 3, Rank: 1, Expert: 6, Residency: base.Early},
			{Position: 4, Expert: 5, Weight: float32(math.NaN())}, {Position: 4, Rank: 1, Expert: 5}, {Layer: 1, Position: 4, Expert: 5, Weight: 1},
		},
		Reads: []base.Read{{Projection: 1, Expert: 6, Guess: true, Offset: 5000, Size: 20, Read: 4096, Latency: 99}},
	}
	var out strings.Builder
	must(t, NewRouteWriter(&out, info)(9, step, noted))
	must(t, NewIOWriter(&out, info)(9, step, noted))
	const want = `# route_trace v1
# model=my_models/a_=b_.gguf arch=arch n_layer=3 n_expert=8 n_expert_used=2
# layer=1 expert_bytes=30 dense_bytes=7
# layer=2 expert_bytes=30 dense_bytes=7
turn,phase,step,layer,slot,expert,weight,residency,expert_bytes,dropped
9,0,3,1,0,5,0.333333,0,0,1
9,0,3,1,1,6,0,2,0,0
9,0,4,1,0,5,nan,0,30,0
9,0,4,1,1,5,0,0,0,0
9,0,4,2,0,5,1,0,30,0
# io_trace v1
# model=my_models/a_=b_.gguf arch=arch n_layer=3 n_threads=2 io_threads=4 o_direct=1 overlap=1
turn,phase,step,layer,expert,proj,lane,spec,offset,req_bytes,read_bytes,latency_ns
9,0,4,1,6,1,0,1,5000,20,4096,99
`
	if out.String() != want {
		t.Errorf("got\n%s", &out)
	}
	reader, closed := io.Pipe()
	reader.Close()
	if err := NewRouteWriter(closed, info)(0, step, &bigmoe.Trace{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("writing to a closed pipe: %v", err)
	}
}

func TestReplayGivesTheRunsOwnHitRate(t *testing.T) {
	weights := synthtest.Model(t, synth.Spec{Experts: 32})
	whole, err := bigmoe.PlanFor(t.Context(), weights, bigmoe.Options{})
	must(t, err)
	for _, lossy := range []bigmoe.Lossy{{}, {DropCold: 1}} {
		options := bigmoe.Options{Threads: 1, Batch: 16, Cache: whole.Cache / 3, NoLookahead: true, NoStateStore: true, Lossy: lossy}
		model, err := bigmoe.Open(t.Context(), weights, options)
		must(t, err)
		defer model.Close()
		var file bytes.Buffer
		w := NewRouteWriter(&file, model.Info())
		result, err := model.Generate(t.Context(), bigmoe.Request{
			Prompt: "A prompt that is longer than two batches.", MaxTokens: 100, IgnoreEnd: true, Trace: true,
			Sampling: &bigmoe.Sampling{Temperature: 2, Seed: new(uint32(1))},
			OnEvent: func(e bigmoe.Event) {
				if e.Step != nil {
					must(t, w(0, *e.Step, e.Trace))
				}
			},
		})
		must(t, err)
		r := read(t, file.String())
		row, err := r.Replay(options.Cache)
		must(t, err)
		// A replay spares the page that pads each further projection, which counts among experts this small.
		want := result.Stats.Decode.HitRate().Value
		if t.Logf("replayed %.3f, run %.3f", row.BigMoe.HitRate, want); math.Abs(row.BigMoe.HitRate-want) > 0.04 {
			t.Fail()
		}
		if r.PromptTokens != result.PromptTokens || r.DecodedTokens != 99 {
			t.Errorf("%d and %d tokens", r.PromptTokens, r.DecodedTokens)
		}
	}
}
