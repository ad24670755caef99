package engine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
)

// llama.cpp writes a tiny model of every architecture that it knows.
func TestEveryArchitecture(t *testing.T) {
	if testing.Short() {
		t.Skip("writes 1 GB")
	}
	dir := t.TempDir()
	if out, err := llamatest.Stock(t).Command(t.Context(), "test-llama-archs", "-s", "1", "-o", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	streamed, unshared := 0, []string{}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		t.Run(entry.Name(), func(t *testing.T) {
			v, err := Verify(t.Context(), path, Config{}, 35, 3) // enough tokens for two threads to share the guessing
			if err != nil || v.Different != 0 || v.Logits == 0 {
				t.Fatalf("%+v, %v", v, err)
			}
			if entry.Name() == "qwen4exp-moe.gguf" { // its sparse attention outgrows the other buffers only in a long context
				mustPlanALongContext(t, path)
			}
			diffusion := slices.ContainsFunc([]string{"dream", "llada", "rnd1"}, func(name string) bool { return strings.HasPrefix(entry.Name(), name) })
			if !diffusion && !mustSurviveTheStore(t, path, base.Lossy{}) {
				unshared = append(unshared, entry.Name())
			}
			if !diffusion && v.StreamedBytes > 0 { // llama.cpp may refuse, but must not end the process
				config := Config{Lossy: base.Lossy{CacheTypeK: "q8_0", CacheTypeV: "q8_0"}}
				if _, err := PlanFor(t.Context(), path, config); err != nil {
					t.Log(err)
				}
			}
			if v.StreamedBytes > 0 {
				streamed++
				_, err := tryOpen(t, path, lossy(base.Lossy{CacheAware: 0.15}, 0))
				if refused := err != nil && strings.Contains(err.Error(), "two banks"); refused != (entry.Name() == "grovemoe-moe.gguf") {
					t.Errorf("with cache-aware routing: %v", err)
				}
			}
			os.Remove(path)
		})
	}
	if !slices.Equal(unshared, []string{"deepseek4-moe.gguf"}) {
		t.Errorf("the store cannot share the rows of %v", unshared)
	}
	if t.Logf("%d models, %d with experts", len(entries), streamed); streamed < 54 { // a 55th, refact, has experts that its graph never uses
		t.Errorf("streamed experts of only %d models", streamed)
	}
}
