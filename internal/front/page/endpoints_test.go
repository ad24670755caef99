package page_test

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/server"
	"github.com/bigmoe/bigmoe/internal/front/server/servertest"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/models/catalog"
	"github.com/bigmoe/bigmoe/internal/models/hub"
	"github.com/bigmoe/bigmoe/internal/models/hub/hubtest"
)

var hello = dict{"messages": []dict{{"role": "user", "content": "Hello"}}, "max_tokens": 4}

func TestOnlyThePagesFilesNeedNoKey(t *testing.T) {
	s := start(t)
	status := func(method, path string, header ...string) int {
		request, err := http.NewRequest(method, s.URL+path, strings.NewReader("{}"))
		must(t, err)
		for i := 0; i < len(header); i += 2 {
			request.Header.Set(header[i], header[i+1])
		}
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		if response.StatusCode == 200 {
			says(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
		}
		return response.StatusCode
	}
	for endpoint, want := range map[string]int{
		"GET /": 200, "GET /js/main.js": 200, "GET /vendor/marked.min.js": 200,
		"GET /app/status": 401, "GET /app/models": 401, "GET /app/activity": 401, "GET /js/../app/status": 401, "GET /package.json": 401,
		"POST /app/download": 401, "POST /app/cancel": 401, "POST /app/delete": 401, "POST /app/load": 401, "POST /app/unload": 401, "POST /app/dismiss": 401,
		"POST /app/cancel-load": 401, "GET /app/prompts": 401, "POST /app/forget": 401, "POST /app/forget-all": 401,
	} {
		method, path, _ := strings.Cut(endpoint, " ")
		if got := status(method, path); got != want {
			t.Errorf("%s without a key: %d, want %d", endpoint, got, want)
		}
		if got := status(method, path, "X-Api-Key", key, "Origin", "https://other.test"); got != 403 {
			t.Errorf("%s from another page: %d", endpoint, got)
		}
	}
}

func TestDownloadCancelResumeLoadAndDelete(t *testing.T) {
	s := start(t)
	entry := catalog.Entries()[0]
	s.hub.AddModel(t, entry.Repo, "small-"+entry.Quant+".gguf", synth.Spec{Layers: 2})
	for _, offer := range s.call(200, "/app/models", nil).Get("catalog").Array() {
		says(t, offer.Get("fit.summary").String(), "estimate")
	}

	s.hub.SetFault(hubtest.HangAfter(5000))
	s.call(200, "/app/download", dict{"name": entry.ID})
	s.call(200, "/app/download", dict{"name": entry.ID})
	status := s.await("/app/status", "downloads.0.done", "5000")
	expect(t, status, "downloads.#", "1", "downloads.0.name", entry.Title)
	expect(t, s.call(200, "/app/activity", nil), "busy", "true", "downloading", "true", "generating", "false")
	id := status.Get("downloads.0.model").String()
	s.call(409, "/app/delete", dict{"id": id})
	s.call(200, "/app/cancel", dict{"id": status.Get("downloads.0.id").String()})
	expect(t, s.call(200, "/app/activity", nil), "busy", "false")
	expect(t, s.stored(), "0.id", id, "0.complete", "false", "0.resumable", "true", "0.bytes", "5000")
	s.call(409, "/app/load", dict{"id": id})

	s.hub.SetFault(nil)
	s.call(200, "/app/download", dict{"name": id})
	s.await("/app/status", "downloads.#", "0")
	expect(t, s.stored(), "#", "1", "0.complete", "true", "0.entry", entry.ID)
	expect(t, s.load(id, dict{"context": 512}), "model.id", id, "model.context", "512", "model.fidelity", "lossless", "model.layers.#", "2")
	s.call(200, "/v1/chat/completions", hello)
	s.call(409, "/app/delete", dict{"id": id})
	s.call(200, "/app/unload", dict{})
	s.call(503, "/v1/chat/completions", hello)
	s.call(200, "/app/delete", dict{"id": id})
	expect(t, s.stored(), "#", "0")
}

func TestDownloadShowsAWaitAndIsCancelledInIt(t *testing.T) {
	s := start(t)
	s.hub.Limit(func(*http.Request) http.Header { return http.Header{"Retry-After": {"240"}} })
	s.call(200, "/app/download", dict{"name": "o/r"})
	status := s.await("/app/status", `downloads.#(stage%"*waiting 4m1s*").name`, "o/r")
	s.call(200, "/app/cancel", dict{"id": status.Get("downloads.0.id").String()})
	expect(t, s.call(200, "/app/status", nil), "downloads.#", "0")
}

func TestFailedDownloadStaysUntilDismissed(t *testing.T) {
	s := start(t)
	s.call(200, "/app/download", dict{"name": s.hub.StorageURL + "/absent.gguf?token=secret"})
	s.await("/app/activity", "busy", "false")
	status := s.call(200, "/app/status", nil)
	if says(t, status.Get("downloads.0.error").String(), "404"); strings.Contains(status.Raw, "secret") {
		t.Errorf("a link's secret is shown: %s", status)
	}
	s.call(200, "/app/cancel", dict{"id": status.Get("downloads.0.id").String()})
	expect(t, s.call(200, "/app/status", nil), "downloads.#", "0")
}

func TestNothingOutsideTheFoldersIsReachable(t *testing.T) {
	s := start(t)
	outside := writeModel(t, t.TempDir(), "private.gguf", 1)[0]
	relative, err := filepath.Rel(s.folder, outside)
	must(t, err)
	snapshot := filepath.Join(s.hub.Home, "hub", "models--o--r", "snapshots", strings.Repeat("a", 40))
	must(t, os.MkdirAll(snapshot, 0o777))
	shards := writeModel(t, s.folder, "split.gguf", 2)
	must(t, os.Remove(shards[1]))
	for link, target := range map[string]string{
		filepath.Join(s.folder, "folder.gguf"): filepath.Dir(outside), filepath.Join(snapshot, "link.gguf"): outside,
	} {
		if err := os.Symlink(target, link); err != nil {
			t.Skip("no links here:", err)
		}
	}

	for _, name := range []string{outside, relative, filepath.Dir(outside), "file://" + outside, "../private.gguf", `..\private.gguf`, "link.gguf", "~/private.gguf", "o/r:../../private.gguf", "given", ""} {
		s.call(404, "/app/load", dict{"id": name})
		s.call(404, "/app/delete", dict{"id": name})
		s.call(400, "/app/download", dict{"name": name})
	}
	s.call(400, "/app/load", dict{"path": outside})
	s.call(400, "/app/load", dict{"id": "x", "settings": dict{"StateDir": outside}})
	s.call(413, "/app/download", dict{"name": strings.Repeat("a", 1<<16)})

	must(t, os.MkdirAll(filepath.Join(s.hub.Home, "hub", ".locks", "models--o--r", "ours.lock"), 0o777))
	listed := s.stored()
	expect(t, listed, "#", "2")
	for _, m := range listed.Array() {
		s.call(409, "/app/load", dict{"id": m.Get("id").String()})
		s.call(200, "/app/delete", dict{"id": m.Get("id").String()})
	}
	if !exists(outside) || exists(shards[0]) || len(s.hub.TakeRequests()) > 0 {
		t.Error("the wrong files were deleted, or a path was sent to the hub")
	}

	must(t, s.app.LoadGiven(outside))
	expect(t, s.load("given", dict{"context": 256}), "model.name", "private", "model.context", "256")
	s.call(200, "/app/unload", dict{})
	s.call(403, "/app/delete", dict{"id": "given"})
}

func TestImportedModelsAndSettings(t *testing.T) {
	s := start(t)
	shards := writeModel(t, s.folder, "a.gguf", 2)
	for _, name := range []string{"b.gguf", "c.gguf.part"} {
		must(t, os.WriteFile(filepath.Join(s.folder, name), []byte("<html>"), 0o600))
	}
	listed := s.stored()
	expect(t, listed, "#", "2", "0.name", "a", "0.complete", "true", "0.place", "folder")
	id := listed.Get("0.id").String()

	status := s.load(listed.Get("1.id").String(), nil)
	says(t, status.Get("failure").String(), "b.gguf")
	expect(t, status, "model", "")
	expect(t, s.load(id, dict{"experts_used": 2, "cache": " Auto "}), "failure", "", "model.lossless", "false", "model.fidelity", "lossy (n-expert-used 2)")
	for _, bad := range []dict{{"cache": "lots"}, {"memory": "6"}, {"drop_cold": 2}, {"threads": -1}, {"dense_weights": "x"}, {"cache_type_k": "q3"}, {"cache_type_v": "q3"}, {"stream": false, "cache_aware": 0.1}} {
		s.call(400, "/app/load", dict{"id": id, "settings": bad})
	}
	s.call(200, "/v1/chat/completions", hello) // a slip has not cost the model
	expect(t, s.load(id, dict{"stream": false}), "model.streams", "false", "model.lossless", "true")
	expect(t, s.load(id, dict{"cache_type_k": "f16", "cache_type_v": "q8_0"}), "model.fidelity", "lossy (cache-type-v q8_0)", "model.context_bound", "training")

	s.call(200, "/app/unload", dict{})
	expect(t, s.call(200, "/app/status", nil), "model", "", "failure", "")
	s.call(200, "/app/delete", dict{"id": id})
	if exists(shards[0]) || exists(shards[1]) || !exists(filepath.Join(s.folder, "b.gguf")) {
		t.Error("deleting did not remove just the model's shards")
	}
}

func TestActivityShowsGenerating(t *testing.T) {
	s := start(t)
	model := servertest.Script(t, servertest.Template, "ok")
	var during gjson.Result
	model.Before = func(context.Context, bigmoe.Request) error {
		during = s.call(200, "/app/activity", nil)
		return nil
	}
	must(t, s.Load(func() (server.Model, error) { return model, nil }))
	s.call(200, "/v1/chat/completions", hello)
	expect(t, during, "busy", "true", "generating", "true")
	expect(t, s.call(200, "/app/activity", nil), "busy", "false")
}

// mapCounter counts the maps of the experts that are taken.
type mapCounter struct {
	*bigmoe.Model
	taken chan struct{}
}

func (m mapCounter) Experts() [][]bigmoe.Activity {
	m.taken <- struct{}{}
	return m.Model.Experts()
}

func TestExpertsAreMappedOnlyForAListener(t *testing.T) {
	s := start(t)
	model := mapCounter{servertest.Open(t, writeModel(t, s.folder, "a.gguf", 1)[0], bigmoe.Options{}), make(chan struct{}, 1000)}
	must(t, s.Load(func() (server.Model, error) { return model, nil }))
	long := dict{"prompt": "a", "max_tokens": 300, "ignore_eos": true}
	if s.call(200, "/v1/completions", long); len(model.taken) != 0 {
		t.Fatal("a map was taken for nobody")
	}

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/events", nil)
	must(t, err)
	request.Header.Set("X-Api-Key", key)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	awaitMap := func() {
		for lines.Scan() && lines.Text() != "event: experts" {
		}
	}
	awaitMap() // a new listener is greeted with one, which must not be taken in the middle of a token
	began := time.Now()
	s.call(200, "/v1/completions", long)
	// One for the greeting, one at the first token, one at the end, and 8 a second.
	if most := 3 + int(time.Since(began).Seconds()*8); len(model.taken) < 2 || len(model.taken) > most {
		t.Errorf("%d maps were taken, want 2 to %d", len(model.taken), most)
	}
	awaitMap()
	lines.Scan()
	layers := gjson.Get(strings.TrimPrefix(lines.Text(), "data: "), "layers").Array()
	for _, layer := range layers {
		if digits := layer.String(); len(digits) != 16 || strings.Count(digits, "2")+strings.Count(digits, "3") != 4 {
			t.Errorf("%q does not show 4 experts of 16 in use", digits)
		}
	}
	if len(layers) != 2 {
		t.Errorf("the map has %d layers", len(layers))
	}
}

// Quantisations can have the same first shard, as it may hold nothing but metadata.
func TestGivenModelIsNotTakenForOneWithTheSameFirstShard(t *testing.T) {
	s := start(t)
	h, err := hub.FromEnv()
	must(t, err)
	shards := writeModel(t, t.TempDir(), "m.gguf", 2)
	var path string
	for _, quant := range []string{"Q4_K_M", "Q8_0"} {
		for _, shard := range shards {
			content, err := os.ReadFile(shard)
			must(t, err)
			s.hub.Commit("o/r", map[string][]byte{quant + "/" + filepath.Base(shard): content})
		}
		d, err := h.Resolve(t.Context(), hub.Name{Repo: "o/r", Pick: quant}, nil)
		must(t, err)
		path, err = h.Pull(t.Context(), d, nil)
		must(t, err)
	}
	must(t, s.app.LoadGiven(path))
	if info, _ := s.Loaded(); info.Path != path {
		t.Errorf("loaded %s, want %s", info.Path, path)
	}
	expect(t, s.call(200, "/app/status", nil), "model.name", "o/r:Q8_0")
}
