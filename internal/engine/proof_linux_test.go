package engine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llama/dist"
	"github.com/bigmoe/bigmoe/internal/sys/testenv"
)

// shimmed returns a folder with the loaded llama.cpp behind testdata/shim.c.
func shimmed(t *testing.T) string {
	testenv.Program(t, "cc")
	lib, dir := llama.Loaded(), t.TempDir()
	home := filepath.Dir(lib.Llama)
	for _, pattern := range []string{home + "/libggml*", home + "/ld-linux*", home + "/runtime", lib.Backends + "/libggml-cpu*"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			_ = os.Symlink(path, filepath.Join(dir, filepath.Base(path))) // it may be there already
		}
	}
	args := []string{"-shared", "-fPIC", "-o", dir + "/libllama.so", "testdata/shim.c", "-Wl,--no-as-needed,-rpath," + home, lib.Llama}
	for _, fields := range []map[string]uintptr{llama.Layout().Model, llama.Layout().Context} {
		for name, offset := range fields {
			args = append(args, fmt.Sprintf("-D%s=%d", name, offset))
		}
	}
	if out, err := exec.CommandContext(t.Context(), "cc", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

// loadShimmed returns what another process says as it loads that folder. It must not crash.
func loadShimmed(t *testing.T, dir, cache, change string, env ...string) string {
	t.Helper()
	self, err := dist.Self()
	if err != nil {
		t.Fatal(err)
	}
	self.Env = append(append(os.Environ(), onlyLoad+"=1", "BIGMOE_LLAMA_DIR="+dir, "BIGMOE_CACHE_DIR="+cache, "SHIM_CHANGE="+change), env...)
	out, err := self.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

const accepted, proving = "loaded 99.0.0+", "Testing the llama.cpp"

func TestProofsAreRemembered(t *testing.T) {
	dir := shimmed(t)
	for change, want := range map[string]string{
		"one more field":                   accepted, // as 1.0.0 has
		"many more fields":                 accepted,
		"fields reordered":                 "n_ctx cannot be found",
		"pointer before the model's flags": "kv_overrides",
		"pointer before the flags":         "abort_callback has no effect",
		"types swapped":                    "type_k comes out as q4_0",
		"flags swapped":                    "swa_full has no effect",
		"counts swapped":                   "n_outputs_max",
		"arguments swapped":                "penalty on presence",
		"tokenizer's flag":                 "is read as",
		"checkpoints ignored":              "stored",
		"one bit":                          "1 of 22016 logits",
	} {
		t.Run(change, func(t *testing.T) {
			cache := t.TempDir()
			first, second := loadShimmed(t, dir, cache, change), loadShimmed(t, dir, cache, change)
			if !strings.Contains(first, proving) || strings.Contains(second, proving) || !strings.Contains(second, want) || !strings.HasSuffix(first, second) {
				t.Errorf("want %q; at first:\n%sthen:\n%s", want, first, second)
			}
		})
	}
}

func TestPassingFailuresAreNotRemembered(t *testing.T) {
	dir, cache := shimmed(t), t.TempDir()
	for change, want := range map[string]string{"crash": "SIGSEGV", "killed": "killed", "no memory": "could not be finished"} {
		if out := loadShimmed(t, dir, cache, change); !strings.Contains(out, proving) || !strings.Contains(out, "refused") || !strings.Contains(out, want) {
			t.Errorf("%s: %s", change, out)
		}
	}
	if out := loadShimmed(t, dir, os.DevNull, "", "TMPDIR="+os.DevNull); !strings.Contains(out, "no room") {
		t.Errorf("with nowhere to write: %s", out)
	}
	if out := loadShimmed(t, dir, os.DevNull, ""); !strings.Contains(out, accepted) {
		t.Errorf("without a cache: %s", out)
	}
	if out := loadShimmed(t, dir, cache, "", "TMPDIR="+os.DevNull); !strings.Contains(out, accepted) {
		t.Errorf("afterwards: %s", out)
	}
}

func TestVerdictHoldsOnlyForItsLibrariesAndFormat(t *testing.T) {
	dir, cache := shimmed(t), t.TempDir()
	id := func(out string) string { return regexp.MustCompile(` as \w+`).FindString(out) }
	first := loadShimmed(t, dir, cache, "")
	verdicts, _ := filepath.Glob(cache + "/llama.cpp/verdicts/*.json")
	if len(verdicts) != 1 {
		t.Fatalf("%q after %s", verdicts, first)
	}
	rewrite := func(path string, change func(string) string) string {
		data, err := os.ReadFile(path)
		if err := errors.Join(err, os.WriteFile(path, []byte(change(string(data))), 0o600)); err != nil {
			t.Fatal(err)
		}
		out := loadShimmed(t, dir, cache, "")
		if !strings.Contains(out, proving) || !strings.Contains(out, accepted) {
			t.Errorf("after a change of %s: %s", path, out)
		}
		return out
	}
	rewrite(verdicts[0], func(s string) string { return s[:len(s)/2] })
	rewrite(verdicts[0], func(s string) string { return strings.Replace(s, `"format": 1`, `"format": 2`, 1) })
	if rebuilt := rewrite(dir+"/libllama.so", func(s string) string { return strings.Replace(s, "GCC", "gcc", 1) + " " }); id(rebuilt) == id(first) {
		t.Errorf("another build would read this one's stored prompts: both are%s", id(first))
	}
}

func TestAnotherProgramRetriesOnlyRefusals(t *testing.T) {
	dir := shimmed(t)
	for change, retried := range map[string]bool{"": false, "fields reordered": true} {
		cache := t.TempDir()
		first := loadShimmed(t, dir, cache, change)
		verdicts, _ := filepath.Glob(cache + "/llama.cpp/verdicts/*.json")
		if len(verdicts) != 1 {
			t.Fatalf("%q after %s", verdicts, first)
		}
		data, err := os.ReadFile(verdicts[0])
		older := strings.Replace(string(data), `"program": "`, `"program": "1`, 1)
		if err := errors.Join(err, os.WriteFile(verdicts[0], []byte(older), 0o600)); err != nil {
			t.Fatal(err)
		}
		if out := loadShimmed(t, dir, cache, change); strings.Contains(out, proving) != retried {
			t.Errorf("%q: %s", change, out)
		}
	}
}

func TestUnknownArchitectureNamesTheRemedy(t *testing.T) {
	path := synthtest.Model(t, synth.Spec{Layers: 1})
	data, err := os.ReadFile(path)
	if err := errors.Join(err, os.WriteFile(path, []byte(strings.ReplaceAll(string(data), "qwen3moe", "qwen9moe")), 0o600)); err != nil {
		t.Fatal(err)
	}
	_, err = tryOpen(t, path, small())
	for _, want := range []string{"qwen9moe", "needs a later release", "BIGMOE_LLAMA_DIR"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("no %q in: %v", want, err)
		}
	}
}
