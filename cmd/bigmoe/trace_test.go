package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/front/measure/quality"
)

func TestTracesAreWrittenAndReplayed(t *testing.T) {
	routes, reads := writeFile(t, "routes.csv", strings.Repeat("old\n", 1e5)), filepath.Join(t.TempDir(), "reads.csv")
	greedy(t, smallModel(t), "Hello", "--route-trace", routes, "--io-trace", reads).exits(0)
	contains(t, readFile(t, reads), "# io_trace v1\n", "latency_ns\n0,0,")
	var r replayReport
	must(t, json.Unmarshal([]byte(program(t, "replay", routes, "--json", "--cache-mb", "0", "--cache-mb", "1G").exits(0).out.String()), &r))
	if r.Tokens != 11 || len(r.Rows) != 2 || r.Rows[0].BigMoe.HitRate >= r.Rows[1].BigMoe.HitRate {
		t.Errorf("%+v", r)
	}
	contains(t, program(t, "replay", routes).exits(0).out.String(), "11 generated tokens", "Optimal", "%")
	program(t, "replay", reads).exits(1, "route_trace v1")
	for _, list := range []string{"500,2000", "500,800"} {
		program(t, "replay", routes, "--cache-mb", list).exits(1, "repeat the flag")
	}

	greedy(t, smallModel(t), "Hello", "--route-trace", routes, "--cache-aware", "0.15", "--drop-in-prefill").exits(0, "--drop-in-prefill has no effect")
	if out := program(t, "replay", routes, "--json").exits(0, "lossy run").out.String(); !r.Lossless || !strings.Contains(out, `"lossless":false`) {
		t.Errorf("a lossless run gave %+v, and a lossy one %s", r, out)
	}
}

func TestTracesOverwriteNothingElse(t *testing.T) {
	model, file := smallModel(t), writeFile(t, "file", "Hello")
	weights := readFile(t, model)
	greedy(t, model, "Hello", "--route-trace", model).exits(1, "overwritten")
	greedy(t, model, "-f", file, "--io-trace", file).exits(1, "overwritten")
	greedy(t, model, "Hello", "--csv", file, "--io-trace", file).exits(1, "overwritten")
	greedy(t, model, "Hello", "--route-trace", file, "--io-trace", file).exits(1, "overwritten")
	greedy(t, model, "Hello", "--route-trace", file, "--no-stream").exits(1, "--no-stream")
	greedy(t, model+".missing", "Hello", "--route-trace", file).exits(1)
	dropIn(t, model, "--moe-stream -c 256 -n 250", "--csv", file).exits(1, "exceeds")
	dropIn(t, model, "--moe-stream -c 256 -n 250", "--route-trace", file).exits(1, "exceeds")
	prompt, err := os.Open(file)
	must(t, err)
	defer prompt.Close()
	redirected := greedy(t, model, "--route-trace", file)
	redirected.Stdin = prompt
	redirected.exits(1, "overwritten")
	if readFile(t, file) != "Hello" || readFile(t, model) != weights {
		t.Error("a file was changed")
	}
}

func TestARecordJoinsTheLogThatItNames(t *testing.T) {
	path := writeFile(t, "log", "Earlier\n")
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer log.Close()
	c := greedy(t, smallModel(t), "Hello", "--csv", path, "--json")
	c.Stdout = log
	c.exits(0)
	hasShape(t, readFile(t, path), `(?s)^Earlier\n# .*\ndecode,.*"lossless":true`)
}

func TestQuality(t *testing.T) {
	model := smallModel(t)
	measure := func(args ...string) *child {
		return program(t, append([]string{"quality", model, "-t", "1"}, args...)...)
	}
	measure("-n", "32").exits(0, "no lossy option")
	text := writeFile(t, "text", strings.Repeat("Some words. ", 5))
	contains(t, measure("-f", text, "--n-expert-used", "2").exits(0).out.String(), "lossy (n-expert-used 2)", "KL divergence", "Top-1")

	problems := writeFile(t, "problems", "\ufeff"+strings.Repeat(`{"question": "1+1?", "answer": "#### 2"}`+"\r\n", 3))
	var r quality.Report
	out := measure("--gsm8k", problems, "-n", "2", "--reply-tokens", "4", "--cache-aware", "0.15", "--json").exits(0, "holds every expert").out.String()
	if must(t, json.Unmarshal([]byte(out), &r)); r.Problems != 2 || len(r.Lossy.Grades.Replies) != 2 {
		t.Error(out)
	}
	measure("--gsm8k", text).exits(1, "line 1")
}
