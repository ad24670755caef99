package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/sys/paths"
)

func TestSizesAsPeopleTypeThem(t *testing.T) {
	model := smallModel(t)
	for text, want := range map[string]int64{"4G": 4096 * size.MiB, "Auto": 0, "4,000": 4000 * size.MiB} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		options := new(app).engineFlags(flags)
		if must(t, flags.Parse([]string{"--cache-mb", text})); options.Cache != want {
			t.Errorf("%s is %d bytes", text, options.Cache)
		}
		contains(t, program(t, "plan", model, "--cache-mb", text).exits(0).out.String(), "enough for every expert")
	}
	program(t, "plan", model, "--cache-mb", "lots").exits(1, "--cache-mb", "not a size")
	program(t, "plan", model, "--memory", "6").exits(1, "needs a unit")
}

func TestMistypedCommandLines(t *testing.T) {
	for line, want := range map[string]string{
		"run m --temp 0,2":      `--temp: "0,2" is not a number such as 0.2`,
		"run m -n ten":          `--max-tokens: "ten" is not a whole number`,
		"run m -c lots":         `--ctx-size: "lots" is not a count such as 8192 or 8k`,
		"run m --raw=yes":       `--raw: "yes" is neither true nor false`,
		"serve --port 80800":    "--port: 80800 is out of range",
		"run m --temperature 1": "unknown flag: --temperature; `bigmoe run --help` lists the flags",
		"chat m":                "\trun\n",
	} {
		program(t, strings.Fields(line)...).exits(1, want)
	}
}

func TestPlanTakesAFoldersNamesAndACountInK(t *testing.T) {
	folder := filepath.Dir(writeFile(t, "mine.gguf", readFile(t, smallModel(t))))
	out := program(t, "plan", "mine", "--models", folder, "-c", "1k").exits(0).out.String()
	if !regexp.MustCompile(`context +1024 tokens`).MatchString(out) {
		t.Errorf("got %s", out)
	}
}

func TestPlanReadsNoWeights(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("counts reads in /proc")
	}
	model := synthtest.Model(t, synth.Spec{Architecture: synth.Dense, Layers: 64}) // 27 MB
	contains(t, program(t, "plan", model).exits(0).out.String(), "budget", "threads", "KV cache", "total")
	read := func() int64 { // a finished child's reads count as its parent's
		n, err := strconv.ParseInt(regexp.MustCompile(`rchar: (\d+)`).FindStringSubmatch(readFile(t, "/proc/self/io"))[1], 10, 64)
		must(t, err)
		return n
	}
	start := read()
	program(t, "plan", model).exits(0)
	planned := read()
	greedy(t, model, "a", "-n", "1", "--no-direct-io", "--no-async-io").exits(0)
	if planning, running := planned-start, read()-planned; running-planning < 25e6 {
		t.Errorf("plan read %d bytes, and run %d", planning, running)
	}
}

func TestVerify(t *testing.T) {
	out := program(t, "verify", smallModel(t), "-t", "1", "-p", "16", "-n", "4").exits(0).out.String()
	if !regexp.MustCompile(`^Identical: all 10240 logits .* [1-9]\d+ bytes .* streamed`).MatchString(out) {
		t.Errorf("got %q", out)
	}
	program(t, "verify", "absent.gguf").exits(1, "absent.gguf")
}

func TestAQuantisedContextIsLabelled(t *testing.T) {
	const label = "lossy (cache-type-k q8_0, cache-type-v q4_0)"
	model, steps, routes := smallModel(t), writeFile(t, "steps.csv", ""), writeFile(t, "routes.csv", "")
	with := func(args ...string) *child {
		return program(t, append(args, "-t", "1", "--cache-type-k", "q8_0", "--cache-type-v", "Q4_0")...).exits(0)
	}
	run := with("run", model, "Hello", "-n", "4", "--json", "--csv", steps, "--route-trace", routes)
	if r := run.report(); r.Lossless || r.Settings["cache_type_k"] != "q8_0" || r.Settings["cache_type_v"] != "q4_0" || len(rows(t, steps)) == 0 {
		t.Errorf("%+v", r)
	}
	contains(t, run.log.String(), label+"]")
	contains(t, readFile(t, steps), "# lossless=false\n", "# cache_type_k=q8_0\n", "# cache_type_v=q4_0\n")
	contains(t, readFile(t, routes), " lossless=0")
	contains(t, with("verify", model, "-p", "16", "-n", "2").out.String(), "Identical", "the lossy --cache-type-k q8_0 --cache-type-v q4_0.")
	contains(t, with("quality", model, "-n", "32").out.String(), label, "KL divergence", "Context's memory")
	program(t, "plan", model, "--cache-type-k", "q3").exits(1, "q8_0")
}

// emptyCache returns a cache that has only llama.cpp, if that was installed.
func emptyCache(t *testing.T) string {
	installed, err := paths.InCache()
	must(t, err)
	cache := t.TempDir()
	if _, err := os.Stat(filepath.Join(installed, "llama.cpp")); err == nil {
		must(t, os.Symlink(filepath.Join(installed, "llama.cpp"), filepath.Join(cache, "llama.cpp")))
	}
	return cache
}

func TestDemoWithoutAHub(t *testing.T) {
	hub := httptest.NewServer(http.NotFoundHandler())
	defer hub.Close()
	c := program(t, "demo")
	c.Env = append(c.Env, "BIGMOE_CACHE_DIR="+emptyCache(t), "HF_ENDPOINT="+hub.URL, "HF_TOKEN=")
	contains(t, c.exits(0, "nonsense", "Streaming", "cache hits", "To chat with this model: bigmoe run").out.String(), "Identical")
}
