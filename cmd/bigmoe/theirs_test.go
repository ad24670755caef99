package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/bigmoe/bigmoe/internal/gguf"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/models/local/localtest"
)

// contents returns the shards of a model whose answers differ with its seed.
func contents(t *testing.T, spec synth.Spec) (shards [][]byte) {
	spec.Layers = cmp.Or(spec.Layers, 1)
	paths, err := synth.Write(filepath.Join(t.TempDir(), "m.gguf"), spec)
	must(t, err)
	for _, path := range paths {
		shards = append(shards, []byte(readFile(t, path)))
	}
	return shards
}

func asWeights(shards [][]byte) (layers []localtest.Layer) {
	for _, shard := range shards {
		layers = append(layers, localtest.Layer{Kind: "model", Content: shard})
	}
	return layers
}

// A service is the program serving.
type service struct {
	*child
	url string
}

func startService(t *testing.T, until string, args ...string) *service {
	t.Setenv("BIGMOE_API_KEY", "")
	s := &service{child: program(t, append([]string{"serve", "--port", "0", "--no-state", "--temp", "0"}, args...)...)}
	must(t, s.Start())
	t.Cleanup(s.kill)
	s.await(until, func() bool { return strings.Contains(s.log.String(), until) })
	s.url = regexp.MustCompile(`listening on (\S+)`).FindStringSubmatch(s.log.String())[1]
	return s
}

func (s *service) kill() {
	_ = s.Process.Kill()
	_ = s.Wait()
}

// call gets, or posts a body. It may be called from any goroutine.
func (s *service) call(status int, path, body string) gjson.Result {
	s.t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, _ := http.NewRequest(method, s.url+path, strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Error(err)
		return gjson.Result{}
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	if response.StatusCode != status {
		s.t.Errorf("%s %s: got %d, want %d: %s", path, body, response.StatusCode, status, answer)
	}
	return gjson.ParseBytes(answer)
}

func (s *service) serves(name string) gjson.Result {
	s.t.Helper()
	status := s.call(200, "/app/status", "")
	if got := status.Get("model.name").String(); got != name {
		s.t.Errorf("serving %q, want %q: %s", got, name, status)
	}
	return status
}

const hello = `"messages":[{"role":"user","content":"Hello"}]`

// askings have a path, a request for eight tokens, and where the answer's text is.
var askings = [][3]string{
	{"/v1/chat/completions", hello + `,"max_tokens":8`, "choices.0.message.content"},
	{"/v1/responses", `"input":"Hello","max_output_tokens":8`, "output.0.content.0.text"},
	{"/v1/messages", hello + `,"max_tokens":8`, "content.0.text"},
	{"/api/chat", hello + `,"stream":false,"options":{"num_predict":8}`, "message.content"},
}

func (s *service) ask(api int, model string) string {
	s.t.Helper()
	a := askings[api%len(askings)]
	name, _ := json.Marshal(model)
	return s.call(200, a[0], fmt.Sprintf(`{"model":%s,%s}`, name, a[1])).Get(a[2]).String()
}

func TestOtherProgramsModels(t *testing.T) {
	h := localtest.Home{T: t, Dir: home(t)}
	h.Ollama("qwen3:30b", append(asWeights(contents(t, synth.Spec{Seed: 1, Shards: 2})), localtest.Layer{Kind: "system", Content: []byte("Be brief.")})...)
	h.Ollama("gpt-oss:20b", asWeights(contents(t, synth.Spec{Edit: func(keys []gguf.Key) []gguf.Key {
		keys[slices.IndexFunc(keys, func(k gguf.Key) bool { return k.Name == "general.architecture" })].Value = "gptoss"
		return keys
	}}))...)
	h.Ollama("bare:latest", append(asWeights(contents(t, synth.Spec{NoTemplate: true})), localtest.Layer{Kind: "system", Content: []byte("Be brief.")})...)
	h.LMStudio("p/Studio-GGUF/studio-Q4_K_M.gguf", contents(t, synth.Spec{Seed: 2})[0])
	h.LlamaCppFlat("o/flat", "Q4_0", "f-Q4_0.gguf", contents(t, synth.Spec{Seed: 3})[0])
	h.LlamaCppHub(h.In("HF_HOME", "hub"), "o/shared", "s-Q8_0.gguf", contents(t, synth.Spec{Seed: 4})[0])
	h.KeepUnchanged()
	t.Setenv("HF_HUB_OFFLINE", "1")

	names, answers := []string{"qwen3:30b", "studio", "o/flat:Q4_0", "o/shared:Q8_0"}, map[string]string{}
	for i, owner := range []string{"Ollama", "LM Studio", "llama.cpp", "llama.cpp"} {
		answer := program(t, "run", names[i], "Hello", "-t", "1", "-n", "8", "--temp", "0", "--json").exits(0).report().Text
		if slices.Contains(slices.Collect(maps.Values(answers)), answer) {
			t.Fatalf("%s answers %q, as another does", names[i], answer)
		}
		answers[names[i]] = answer
		program(t, "rm", names[i]).exits(1, "belongs to "+owner)
	}
	greedy(t, "bare", "Hello").exits(0, "only continues text")
	program(t, "run", "gpt-oss:20b", "Hello").exits(1, "gpt-oss:20b cannot be loaded", "unknown model architecture: 'gptoss'")

	s := startService(t, "the page is at", "-t", "1")
	s.call(503, "/v1/chat/completions", `{"model":"gpt-4o",`+hello+"}")
	for api, name := range names {
		contains(t, s.call(200, "/v1/models", "").Get("data.#.id").Raw, name)
		contains(t, s.call(200, "/api/tags", "").Get("models.#.name").Raw, name)
		if got := s.ask(api, name); got != answers[name] {
			t.Errorf("%s answered %q through %s, and %q by itself", name, got, askings[api][0], answers[name])
		}
		s.call(403, "/app/delete", `{"id":`+s.serves(name).Get("model.id").Raw+"}")
	}

	// None of these changes the model.
	for _, unknown := range []string{"", "claude-sonnet-4-5", smallModel(t), "unsloth/gpt-oss-120b-GGUF"} {
		s.ask(0, unknown)
	}
	contains(t, s.call(400, "/api/chat", `{"model":"gpt-oss:20b",`+hello+"}").Get("error").String(), "Ollama's gpt-oss:20b", "gptoss")
	s.call(400, "/v1/chat/completions", `{"model":"studio","messages":7}`)
	s.call(200, "/api/generate", `{"model":"studio","keep_alive":0}`)
	s.call(200, "/api/pull", `{"model":"studio"}`)
	contains(t, s.call(200, "/api/show", `{"model":"qwen3:30b"}`).Raw, "Be brief.", "num_ctx 8192")
	if loads := s.serves("o/shared:Q8_0").Get("model.load").Int(); loads != 4 || s.call(200, "/api/ps", "").Get("models.#").Int() != 1 {
		t.Errorf("%d loads, or more than one model running", loads)
	}

	var clients sync.WaitGroup
	for _, name := range names[:2] {
		clients.Go(func() {
			for api := range 8 {
				if got := s.ask(api, name); got != answers[name] {
					t.Errorf("%s answered %q, want %q", name, got, answers[name])
				}
			}
		})
	}
	clients.Wait()
	s.ask(0, "bare")
	contains(t, program(t, "list").exits(0).out.String(), append(names, "Ollama's", "LM Studio's", "llama.cpp's", "'gptoss'", "no chat template")...)
}

func TestOllamasParametersAreDefaults(t *testing.T) {
	h := localtest.Home{T: t, Dir: home(t)}
	h.Ollama("m:1b", append(asWeights(contents(t, synth.Spec{})), localtest.Layer{Kind: "params", Content: []byte(`{"top_k":1}`)})...)
	answer := func(flags ...string) string {
		return program(t, append([]string{"run", "m:1b", "Hello", "-t", "1", "-n", "8", "--json", "--temp", "50", "--seed", "1"}, flags...)...).exits(0).report().Text
	}
	likeliest := answer()
	if answer("--top-k", "0") == likeliest {
		t.Errorf("%q both with the parameter and with a flag against it", likeliest)
	}
	if got := startService(t, "ready", "m:1b", "-t", "1", "--temp", "50", "--seed", "2").ask(0, ""); got != likeliest {
		t.Errorf("served %q, want %q", got, likeliest)
	}
}

func TestOllamasTemplates(t *testing.T) {
	h, bare := localtest.Home{T: t, Dir: home(t)}, contents(t, synth.Spec{NoTemplate: true})
	add := func(name string, shards [][]byte, template, params string) {
		h.Ollama(name+":latest", append(asWeights(shards), localtest.Layer{Kind: "system", Content: []byte("Be brief.")},
			localtest.Layer{Kind: "template", Content: []byte(template)}, localtest.Layer{Kind: "params", Content: []byte(params)})...)
	}
	const chatML = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
	add("own", contents(t, synth.Spec{}), "{{ .Prompt", "{}")
	add("go", bare, chatML, "{}")
	add("broken", bare, "{{ .Prompt", "{}")
	add("base", bare, "{{ .Prompt }}", "{}")

	s := startService(t, "ready", "own", "-t", "1")
	want := s.ask(0, "own")
	if got := s.ask(0, "go"); got != want {
		t.Errorf("served %q by Ollama's template, and %q by the same in Jinja", got, want)
	}
	contains(t, s.call(400, "/api/chat", `{"model":"base","messages":[{"role":"system","content":"?"},{"role":"user","content":"?"}]}`).Raw, "no chat template")
	program(t, "run", "broken", "Hello", "-t", "1").exits(1, "chat template failed", "unclosed action")
	contains(t, program(t, "list").exits(0).out.String(), "template that BigMoe cannot read")

	letters := []rune(want)
	stop := string(letters[len(letters)-1:])
	params, _ := json.Marshal(map[string][]string{"stop": {stop}})
	add("stops", bare, chatML, string(params))
	out := program(t, "run", "stops", "Hello", "-t", "1", "-n", "8", "--temp", "0", "--json").exits(0)
	if before, _, _ := strings.Cut(want, stop); out.report().Text != before || gjson.Get(out.out.String(), "finish").Str != "end" {
		t.Errorf("got %s, want the turn to end after %q", out.out.String(), before)
	}
}

func TestServeReturnsToItsLastModel(t *testing.T) {
	model := smallModel(t)
	startService(t, "ready", model, "-c", "512", "-t", "1", "--memory", "1.5G").kill()
	s := startService(t, "ready", "-c", "768")
	contains(t, s.serves("model").Get("model.settings").Raw, `"context":768`, `"threads":1`, `"memory":"1536MiB"`)
	s.kill()

	whole := readFile(t, model)
	must(t, os.WriteFile(model, []byte(whole[:len(whole)/2]), 0o600))
	s = startService(t, "cut short")
	contains(t, s.serves("").Get("failure").String(), "cut short")
	s.kill()

	must(t, os.WriteFile(model, []byte(whole), 0o600))
	last := localtest.Home{Dir: home(t)}.In("BIGMOE_DATA_DIR", "last-model.json")
	must(t, os.WriteFile(last, fmt.Appendf(nil, `{"version":1,"id":"given","name":"model","path":%q,"settings":{"threads":1},"loading":true}`, model), 0o600))
	startService(t, "was ended while it loaded").kill()
	startService(t, "ready").call(200, "/app/unload", "{}")
	if _, err := os.Stat(last); err == nil {
		t.Error("a model that was unloaded is still remembered")
	}
}

func TestSideFilesAndLinks(t *testing.T) {
	h, model := localtest.Home{T: t, Dir: home(t)}, smallModel(t)
	for _, side := range []string{"mtp-model.gguf", "imatrix.gguf", "mmproj-F16.gguf"} {
		h.Write(filepath.Join(filepath.Dir(model), side), []byte("GGUF"))
	}
	program(t, "plan", filepath.Dir(model)).exits(0)
	folder := t.TempDir()
	h.Link(model, filepath.Join(folder, "linked.gguf"))
	greedy(t, "linked", "Hello", "--models", ` "`+folder+`"`).exits(0)
	program(t, "rm", "linked", "--models", folder).exits(0, "Removed the link")
	if left, _ := os.ReadDir(folder); len(left) > 0 || readFile(t, model) == "" {
		t.Errorf("left %v", left)
	}
}
