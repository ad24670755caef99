package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
)

func dropIn(t *testing.T, model, flags string, more ...string) *child {
	return program(t, append(append([]string{"-m", model, "-t", "1", "-n", "6"}, strings.Fields(flags)...), more...)...)
}

func hasShape(t *testing.T, text, pattern string) []string {
	t.Helper()
	// #n stands for a number with n decimals.
	pattern = regexp.MustCompile(`#(\d)`).ReplaceAllString(strings.ReplaceAll(pattern, "#0", `-?\d+`), `-?\d+\.\d{$1}`)
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no match for %s in:\n%s", pattern, text)
	}
	return match
}

// keysShape turns "a:1 b" into the pattern of those JSON members, where a has one decimal and b none.
func keysShape(keys string) string {
	var members []string
	for _, key := range strings.Fields(keys) {
		name, places, _ := strings.Cut(key+":0", ":")
		members = append(members, fmt.Sprintf(`"%s":#%c`, name, places[0]))
	}
	return strings.Join(members, ",")
}

func TestDropInLeavesTheCommandsAlone(t *testing.T) {
	for _, args := range [][]string{nil, {"--help"}} {
		contains(t, program(t, args...).exits(0).out.String(), "serve", "bmoe-cli")
	}
	contains(t, program(t, "help", "bmoe-cli").exits(0).out.String(), "--moe-stream")
	hasShape(t, program(t, "--version").exits(0).out.String(), `^\d+\.\d+\.\d+\S*\n$`)
	program(t, "--verbose", "run").exits(1, "bigmoe run model.gguf")
	program(t, "--chatml").exits(1, "config error: ", "-m")
	program(t, "-m", "m", "--mtp", "--ngram").exits(2)
	program(t, "-m", "absent.gguf").exits(1, "error: ", "absent.gguf")
}

func TestDropInExample(t *testing.T) {
	c := program(t, append(strings.Fields("-m Qwen3-30B-A3B-Q4_K_M.gguf --moe-stream --cache-mb auto --cache-ceil-mb 4000 --io-threads 4 -t 4 -n 48 --chatml -p"), "Explain MoE routing.")...)
	c.Dir = t.TempDir()
	_, err := synth.Write(filepath.Join(c.Dir, "Qwen3-30B-A3B-Q4_K_M.gguf"), synth.Spec{Layers: 2})
	must(t, err)
	hasShape(t, c.exits(0).log.String(), `(?m)^bmoe: expert streaming ON .*o_direct=[01] `)
	hasShape(t, c.out.String(), `(?s)^Explain MoE routing\..+\n\ngeneration: 48 tokens, #3 s/token \(#3 tok/s\)\n(compute: [^\n]*over 4 threads[^\n]*\n)?`+
		`prefill: #0 tokens, #3 s \(#1 tok/s\) \| model load #3 s \| TTFT #3 s\n`+
		`moe-stream: read #1 MiB \(#2 MiB/token\), decode #3 s/token \(compute #3 \+ cache mgmt #3 \+ flash I/O #3 s/token, #0 MiB/s\)\n`+
		`moe-cache: #1% hit, resident #1 MiB, budget #0 MiB \(auto\)\n$`)
}

func TestDropInAnswersAsRunDoes(t *testing.T) {
	model := smallModel(t)
	want := program(t, "run", model, "-t", "1", "-n", "6", "--temp", "0", "--raw", "--json", "--no-state", "The capital of Japan is").exits(0).report().Text
	if out := dropIn(t, model, "").exits(0).out.String(); !strings.HasPrefix(out, "The capital of Japan is"+want+"\n\ngeneration: 6 ") || strings.Contains(out, "moe-") {
		t.Errorf("the baseline printed %q, want the answer %q", out, want)
	}
	c := dropIn(t, model, "--progress --moe-stream --no-odirect --ngram").exits(0, "o_direct=0")
	if strings.Count(c.log.String(), "--ngram") != 1 {
		t.Errorf("want one notice of --ngram in:\n%s", &c.log)
	}
	out := c.out.String()
	hasShape(t, out, `^(BMOE_LOAD \{`+keysShape("mb:2 ms:1")+`\}\nBMOE_PROGRESS \{`+
		keysShape("step steps wall_ms:1 io_ms:1 compute_ms:1 mgmt_ms:1 stall_ms:1 read_mb:2 cache_hit_pct:1 majflt cpu_ms:1 dense_resident_frac:3")+
		`,"delta_reasoning":"","delta_text":".*"\}\n){6}=== answer ===\n`)
	contains(t, out, `"step":6,"steps":6`, `"cache_hit_pct":-1.0`, `"dense_resident_frac":-1.000`, "=== answer ===\n"+want+"\n=== perf ===\ngeneration: 6 ")
	dropIn(t, model, "-c 256 -n 250").exits(1, "error: ", "exceeds the session n_ctx")
}

func TestDropInRecords(t *testing.T) {
	model, dir := filepath.Join(t.TempDir(), "a b,=c.gguf"), t.TempDir()
	must(t, os.Rename(synthtest.Model(t, synth.Spec{Layers: 4, Experts: 32}), model))
	csv, routes, reads := filepath.Join(dir, "csv"), filepath.Join(dir, "routes"), filepath.Join(dir, "reads")
	out := dropIn(t, model, "--moe-stream --cache-mb auto --cache-ceil-mb 8 --drop-cold-experts 1 --overlap --predict-prefetch -p Hi",
		"--csv", csv, "--route-trace", routes, "--io-trace", reads).exits(0, "lossy", "cache=8 MiB", "only 4 experts").out.String()
	dropped := hasShape(t, out, `moe-overlap: stall #3 s/token\nmoe-prefetch: #1 MiB speculative, #0/#0 experts useful \(#0%\)\n`+
		`moe-drop: (#0)/96 routed experts dropped \(#1%\), threshold 1.00 x uniform\nfidelity: lossy \(drop-cold-experts 1\)\n$`)[1]
	if traced := len(regexp.MustCompile(`(?m)^0,1,.*,1$`).FindAllString(readFile(t, routes), -1)); traced == 0 || fmt.Sprint(traced) != dropped {
		t.Errorf("the report has %s experts dropped, and the trace %d", dropped, traced)
	}
	hasShape(t, readFile(t, routes), `^# route_trace v1\n# .*lossless=0`)
	hasShape(t, readFile(t, reads), `^# io_trace v1\n# .*lossless=0.*\nturn,.*\n0,0,`)
	hasShape(t, readFile(t, csv), `^# bmoe_metrics v2\n# engine=.*\n# model=a%20b%2C=c.gguf arch=\w+ n_layer=4 n_expert=32 n_expert_used=4 threads=1 .*\n`+
		`# moe_stream=1 cache_mb=8 cache_auto=1 .* drop_cold_frac=1 .* lossless=0\n# temp=0 top_k=40 top_p=0.95 seed=4294967295 .*\n`+
		`step(,\w+){28}\n([1-6],6(,[-.\d]+){27}\n){6}# summary tokens=6( [\w/]+=[-.\d]+){41}\n$`)

	before := readFile(t, model)
	dropIn(t, model, "--moe-stream", "--csv", model, "--route-trace", filepath.Join(dir, "absent", "routes")).exits(0, "it is a model", "routes will not be written")
	if readFile(t, model) != before {
		t.Error("the model was overwritten")
	}
}

// A frontEnd talks to a session as BigMoeOnEdge's app does.
type frontEnd struct {
	*child
	in   io.WriteCloser
	read int
}

type sessionLine struct {
	kind             string
	ID, Tokens       int
	Cancelled, Fatal bool
	Lossless         bool
	Msg, Text        string
	Reasoning        string
	Computed         int    `json:"n_prompt"`
	Held             int    `json:"n_past"`
	Delta            string `json:"delta_text"`
}

func openFrontEnd(t *testing.T, model, flags string) *frontEnd {
	f := &frontEnd{child: dropIn(t, model, "--session --moe-stream --cache-mb auto "+flags)}
	var err error
	f.in, err = f.StdinPipe()
	must(t, err)
	must(t, f.Start())
	return f
}

func (f *frontEnd) send(format string, args ...any) {
	_, err := fmt.Fprintf(f.in, format+"\n", args...)
	must(f.t, err)
}

func (f *frontEnd) next() (l sessionLine) {
	f.t.Helper()
	f.await("another line", func() bool { return strings.Contains(f.out.String()[f.read:], "\n") })
	line, _, _ := strings.Cut(f.out.String()[f.read:], "\n")
	f.read += len(line) + 1
	kind, object, _ := strings.Cut(strings.TrimPrefix(line, "BMOE_"), " ")
	must(f.t, json.Unmarshal([]byte(object), &l))
	l.kind = kind
	return l
}

func (f *frontEnd) expect(kind string, id int) sessionLine {
	f.t.Helper()
	l := f.next()
	if l.kind != kind || l.ID != id {
		f.t.Fatalf("got %+v, want %s for %d", l, kind, id)
	}
	return l
}

// reply reads a request's lines. If it is to be cancelled, that is done at its first token.
func (f *frontEnd) reply(id int, cancel bool) sessionLine {
	f.t.Helper()
	f.expect("BEGIN", id)
	for text := ""; ; {
		switch l := f.next(); l.kind {
		case "LOAD":
		case "PROGRESS":
			if text += l.Delta; cancel {
				f.send(`{"cmd":"cancel"}`)
				cancel = false
			}
		default:
			if l.ID != id || l.Text != text {
				f.t.Fatalf("request %d streamed %q and ended with %+v", id, text, l)
			}
			return l
		}
	}
}

func (f *frontEnd) ask(id int, members string) sessionLine {
	f.t.Helper()
	f.send(`{"cmd":"generate","id":%d,%s}`, id, members)
	return f.reply(id, false)
}

func TestSessionAsAClient(t *testing.T) {
	const first, second = `"prompt":"café 東京 😀"`, `"prompt":"And then?","clear_kv":false`
	f := openFrontEnd(t, smallModel(t), "--chatml --ubatch 512 -c 4000")
	f.expect("READY", 0)
	hasShape(t, f.out.String(), `^BMOE_READY \{"load_s":#3,"arch":"\w+","n_ctx":4000,"think_ctl":"none","n_expert_used":4,"lossless":true\}`)
	f.send("\nnot JSON\n" + `{"cmd":"dance"}` + "\n" + `{"cmd":"cancel"}`)

	one, two := f.ask(1, first), f.ask(2, second)
	hasShape(t, f.out.String(), `BMOE_DONE \{"id":1,"cancelled":false,`+keysShape(`tokens tok_s:3 prefill_s:3 prefill_tps:2 load_s:3 cache_hit_pct:1 n_prompt
		n_past compute_s_tok:4 io_s_tok:4 cache_resident_mib cache_budget_mib read_mib:1 stall_s_tok:4 mgmt_s_tok:4 majflt_tok:2 cpu_s_tok:4 token_demand_mib:1
		mtp_drafted mtp_accepted mtp_decodes mtp_draft_s_tok:4 drafted_steps loop_overhead_s_tok:4`)+`,"lossless":true,"reasoning":"","text":".+"\}\n`)
	if reused := two.Held - two.Tokens - two.Computed; one.Tokens != 6 || one.Held != one.Computed+6 || reused < one.Computed {
		t.Errorf("the second turn reused %d tokens: %+v, %+v", reused, one, two)
	}
	escaped := f.ask(3, `"prompt":"caf\u00e9 \u6771\u4eac \ud83d\ude00"`)
	if escaped.ID = 1; escaped != one {
		t.Errorf("escaped and afresh %+v, raw %+v", escaped, one)
	}

	// None of these may leave a mark on the chat.
	f.send(`{"cmd":"generate","id":4,"prompt":"Go on and on.","clear_kv":false,"n_predict":3500}`)
	if l := f.reply(4, true); !l.Cancelled || l.Tokens == 0 || l.Held != one.Held {
		t.Errorf("cancelled: %+v", l)
	}
	f.send(`{"cmd":"generate","id":5,"prompt":"Never mind.","clear_kv":false,"n_predict":3500}` + "\n" + `{"cmd":"cancel"}`)
	if l := f.reply(5, false); !l.Cancelled {
		t.Errorf("cancelled at once: %+v", l)
	}
	for members, word := range map[string]string{
		`"prompt":"` + strings.Repeat("x ", 5000) + `"`: "exceeds the session n_ctx",
		`"prompt":"` + strings.Repeat("x", 9<<20) + `"`: "exceeds the session n_ctx",
		`"prompt":"x","n_predict":2147483647`:           "exceeds the session n_ctx",
		`"prompt":"no end`:                              "JSON",
	} {
		if l := f.ask(6, `"clear_kv":false,`+members); l.kind != "ERROR" || l.Fatal || !strings.Contains(l.Msg, word) {
			t.Errorf("%.40s: %+v", members, l)
		}
	}
	f.send(`{"prompt":"%s","id":9,"cmd":"generate"}`, strings.Repeat(`\u6771,\"id\":3`, 1<<20))
	if l := f.reply(9, false); l.kind != "ERROR" || l.Fatal {
		t.Errorf("too long, with its id last: %+v", l)
	}
	f.send(`{"cmd":"generate","id":7,%s}`+"\n"+`{"cmd":"close"}`+"\n"+`{"cmd":"generate","id":8}`, second)
	if l := f.reply(7, false); l.Text != two.Text || l.Held != two.Held {
		t.Errorf("after the undone turns %+v, want as %+v", l, two)
	}
	if rest := f.exits(0).out.String()[f.read:]; rest != "" {
		t.Errorf("after close: %s", rest)
	}
}

func TestSessionServesItsQueueAfterEndOfInput(t *testing.T) {
	csv := filepath.Join(t.TempDir(), "csv")
	f := &frontEnd{child: dropIn(t, smallModel(t), "--session --n-expert-used 2", "--csv", csv)}
	f.Stdin = strings.NewReader(`{"cmd":"generate"}` + "\r\n" + `{"cmd":"generate","id":1,"prompt":"a"}` + "\n" + `{"cmd":"generate","id":2,"prompt":"b","clear_kv":false}`)
	f.exits(0, "lossy")
	contains(t, f.out.String(), `"n_expert_used":2,"lossless":false`)
	f.expect("READY", 0)
	if empty, one, two := f.reply(0, false), f.reply(1, false), f.reply(2, false); empty.kind != "ERROR" || empty.Fatal || one.Lossless || two.Held <= one.Held {
		t.Errorf("%+v, %+v, %+v", empty, one, two)
	}
	hasShape(t, readFile(t, csv), `\n# summary .*\n1,6(,[-.\d]+){10},1,`)
}

func TestSessionThinks(t *testing.T) {
	const turns = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
	for control, ending := range map[string]string{"template": "<think>{% if not enable_thinking %}</think>{% endif %}", "prefill": "<think>"} {
		model := synthtest.Model(t, synth.Spec{Layers: 2, Template: turns + ending})
		f := openFrontEnd(t, model, "--chatml --no-think")
		f.expect("READY", 0)
		contains(t, f.out.String(), `"think_ctl":"`+control+`"`)
		off, on := f.ask(1, `"prompt":"Hi"`), f.ask(2, `"prompt":"Hi","think":true`)
		if off.Reasoning != "" || off.Text == "" || on.Reasoning == "" || on.Text != "" {
			t.Errorf("%s: without thinking %+v, with it %+v", control, off, on)
		}
		must(t, f.in.Close())
		f.exits(0)
		contains(t, dropIn(t, model, "--chatml -p Hi").exits(0).out.String(), "Hi<think>\n"+on.Reasoning+"\n</think>")
	}
}

func TestSessionFailsToLoad(t *testing.T) {
	out := dropIn(t, writeFile(t, "model.gguf", "not a model"), "--session").exits(1, "error: ").out.String()
	hasShape(t, out, `^BMOE_ERROR \{"id":0,"fatal":true,"msg":".*model.gguf.*"\}\n$`)
}

func TestDropInEndsWellOnInterrupt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent Ctrl-C here")
	}
	csv := filepath.Join(t.TempDir(), "csv")
	f := openFrontEnd(t, smallModel(t), "--chatml -c 4000 --csv "+csv)
	f.send(`{"cmd":"generate","prompt":"Go on and on.","n_predict":3500}`)
	f.await("a token", func() bool { return strings.Contains(f.out.String(), "BMOE_PROGRESS") })
	must(t, f.Process.Signal(os.Interrupt))
	contains(t, f.exits(130, "interrupted").out.String(), `"cancelled":true`)
	contains(t, readFile(t, csv), "# summary")

	once := dropIn(t, smallModel(t), "--progress --chatml -c 4000 -n 3500 -p", "Go on and on.")
	must(t, once.Start())
	once.await("a token", func() bool { return strings.Contains(once.out.String(), "BMOE_PROGRESS") })
	must(t, once.Process.Signal(os.Interrupt))
	contains(t, once.exits(130, "interrupted").out.String(), "=== perf ===\ngeneration: ")
}
