package bench

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
)

func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] != TrialCommand {
		llamatest.Main(m)
		return
	}
	if err := bigmoe.Setup(context.Background(), nil); err != nil {
		panic(err)
	}
	if err := Serve(context.Background(), os.Stdin, os.Stdout); err != nil {
		panic(err)
	}
}

func smallModel(t *testing.T) string { return synthtest.Model(t, synth.Spec{}) }

func TestMeasure(t *testing.T) {
	path, out := smallModel(t), t.TempDir()
	config := Config{
		Options: bigmoe.Options{Threads: 1, NoLookahead: true, Notice: func(string) {}}, PromptTokens: 37, Generate: 5, Repeats: 1, Baseline: true,
		Out: Folder(out), Progress: t.Logf,
	}
	text, err := Measure(t.Context(), path, config)
	if err != nil {
		t.Fatal(err)
	}
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(out, name))
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(string(data), filepath.Dir(path)) {
			t.Errorf("%s names the model's folder", name)
		}
		return string(data)
	}
	wantAll(t, read("report.md"), text, "mmap baseline", "binds")
	wantAll(t, read("runs.csv"), "limits,1,"+DiskRate, "\ndecode,1,"+MemoryShare, "baseline-prefill,1,"+PrefillRate)
	wantAll(t, read("prefill-1.csv"), "\nprefill,0,37,", "lookahead=false", "threads=1")
	wantAll(t, read("baseline-decode-1.csv"), "stream=false")
	if steps := strings.Count(read("decode-1.csv"), "\ndecode,"); steps != config.Generate-1 {
		t.Errorf("%d steps for %d tokens", steps, config.Generate)
	}
	if _, err := Measure(t.Context(), path, config); err == nil || read("report.md") != text {
		t.Errorf("earlier results were not protected: %v", err)
	}
}

func TestTrialCutShortFails(t *testing.T) {
	trial := Trial{Model: smallModel(t), Options: bigmoe.Options{Threads: 1, Context: 256}, PromptTokens: 250, Generate: 20}
	if _, err := trial.run(t.Context()); err == nil {
		t.Error("270 tokens were measured in a context of 256")
	}
}

func TestTokensAreChecked(t *testing.T) {
	model, err := bigmoe.Open(t.Context(), smallModel(t), bigmoe.Options{Threads: 1, NoStateStore: true})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	last := int32(model.Info().VocabularySize - 1)
	if n, err := model.CountTokens(t.Context(), bigmoe.Request{Tokens: []int32{0, last}}); n != 2 || err != nil {
		t.Errorf("2 tokens became %d: %v", n, err)
	}
	for _, r := range []bigmoe.Request{{Tokens: []int32{-1}}, {Tokens: []int32{0, last + 1}}, {Tokens: []int32{1}, Prompt: "both"}} {
		_, err := model.Generate(t.Context(), r)
		if _, refused := errors.AsType[*bigmoe.RequestError](err); !refused {
			t.Errorf("%v and %q: %v", r.Tokens, r.Prompt, err)
		}
	}
}
