package main

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/models/hub"
	"github.com/bigmoe/bigmoe/internal/models/hub/hubtest"
)

func downloaded(t *testing.T) []hub.Model {
	t.Helper()
	h, err := hub.FromEnv()
	must(t, err)
	models, err := h.List()
	must(t, err)
	return models
}

func TestModelsByName(t *testing.T) {
	server := hubtest.New(t)
	server.AddModel(t, "unsloth/Qwen3-30B-A3B-GGUF", "Q4_K_M/m-Q4_K_M.gguf", synth.Spec{Layers: 2, Shards: 2})
	server.AddModel(t, "unsloth/Qwen3-30B-A3B-GGUF", "m-Q8_0.gguf", synth.Spec{Layers: 1})
	answer := greedy(t, "qwen3-30b", "Hello").exits(0, "to download").out.String()
	path := strings.TrimSpace(program(t, "pull", "qwen3-30b:q8_0").exits(0).out.String())

	server.TakeRequests()
	if again := greedy(t, "hf.co/unsloth/Qwen3-30B-A3B-GGUF", "Hello").exits(0).out.String(); again != answer || answer == "" {
		t.Errorf("answered %q, and then %q", answer, again)
	}
	contains(t, program(t, "plan", "qwen3-30b").exits(0).out.String(), "expert cache")
	contains(t, program(t, "verify", "qwen3-30b", "-t", "1", "-p", "4", "-n", "1").exits(0).out.String(), "Identical")
	contains(t, program(t, "doctor", "qwen3-30b").exits(0).out.String(), "2 of 2", "direct reads")
	if requests := server.TakeRequests(); len(requests) > 0 {
		t.Errorf("a downloaded model used the network: %+v", requests)
	}

	local := smallModel(t)
	program(t, "rm", "unsloth/Qwen3-30B-A3B-GGUF").exits(1, "fits 2 models", downloaded(t)[0].ID)
	program(t, "rm", "qwen3-30b", "gpt-oss-20b").exits(1, "not downloaded")
	program(t, "rm", local).exits(1, "only downloads")
	program(t, "rm", "qwen3-30b").inCache(t.TempDir()).exits(0, "Removed")
	if left := downloaded(t); len(left) != 1 || left[0].Path != path || readFile(t, local) == "" {
		t.Errorf("left %+v", left)
	}
	contains(t, program(t, "doctor", "qwen3-30b").exits(1, "broken").out.String(), "bigmoe pull")
}

func TestLocalPathComesBeforeAName(t *testing.T) {
	server, dir := hubtest.New(t), t.TempDir()
	must(t, os.Rename(smallModel(t), dir+"/qwen3-30b"))
	plan := program(t, "plan", "qwen3-30b")
	plan.Dir = dir
	plan.exits(0)
	program(t, "plan", "private/model.gguf").exits(1, "no such file")
	if requests := server.TakeRequests(); len(requests) > 0 {
		t.Errorf("the hub was asked: %+v", requests)
	}
}

// hugeModel offers o/r, which claims to be a large download and is refused once it is asked for.
func hugeModel(t *testing.T) (asked func() bool) {
	server, content := hubtest.New(t), []byte("GGUF")
	server.Commit("o/r", map[string][]byte{"m.gguf": content})
	server.Inflate(content, largeDownload+1)
	server.SetFault(func(w http.ResponseWriter, _ *http.Request, _ []byte) bool {
		w.WriteHeader(http.StatusGone)
		return true
	})
	return func() bool {
		return slices.ContainsFunc(server.TakeRequests(), func(r hubtest.Request) bool { return r.Storage })
	}
}

func TestLargeDownloadNeedsConsent(t *testing.T) {
	asked := hugeModel(t)
	for _, args := range [][]string{{"run", "o/r", "Hello"}, {"serve", "o/r", "--port", "0"}, {"plan", "o/r"}, {"verify", "o/r"}, {"bench", "o/r"}, {"quality", "o/r"}} {
		if program(t, args...).exits(1, "GiB", "--yes"); asked() {
			t.Errorf("%s downloaded unasked", args[0])
		}
		if program(t, append(args, "--yes")...).exits(1, "410"); !asked() {
			t.Errorf("%s --yes did not download", args[0])
		}
	}
}

func TestKilledPullResumes(t *testing.T) {
	server := hubtest.New(t)
	server.AddModel(t, "o/r", "m.gguf", synth.Spec{Layers: 1})
	server.SetFault(hubtest.HangAfter(50000))
	first := program(t, "pull", "o/r")
	must(t, first.Start())
	first.await("a partial file", func() bool { models := downloaded(t); return len(models) == 1 && models[0].Bytes == 50000 })
	second := program(t, "pull", "o/r")
	must(t, second.Start())
	second.await("waiting", func() bool { return strings.Contains(second.log.String(), "Waiting") })

	server.SetFault(nil)
	server.TakeRequests()
	must(t, first.Process.Kill())
	_ = first.Wait()
	program(t, "plan", strings.TrimSpace(second.exits(0).out.String())).exits(0)
	if requests := server.TakeRequests(); len(requests) != 2 || requests[1].Range != "bytes=50000-" {
		t.Errorf("went on with %+v", requests)
	}
}

func TestList(t *testing.T) {
	server := hubtest.New(t)
	server.AddModel(t, "ggml-org/gpt-oss-20b-GGUF", "gpt-oss-20b-MXFP4.gguf", synth.Spec{Layers: 1})
	program(t, "pull", "gpt-oss-20b").exits(0)
	// With no llama.cpp nothing can be measured, and nothing is written to the user's cache.
	t.Setenv("BIGMOE_CACHE_DIR", t.TempDir())
	t.Setenv("BIGMOE_LLAMA_DIR", t.TempDir())
	out := program(t, "list").exits(0, "could not be measured").out.String()
	contains(t, out, downloaded(t)[0].ID+"  ggml-org/gpt-oss-20b-GGUF:MXFP4", "(estimate); downloaded", "deepseek-v4-flash", "unmeasured")
}
