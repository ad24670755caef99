package page_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/models/catalog"
	"github.com/bigmoe/bigmoe/internal/models/hub/hubtest"
	"github.com/bigmoe/bigmoe/internal/models/local/localtest"
)

var modelScenarios = []scenario{
	{"from a download in shards to a chat", fromDownloadToChat},
	{"other programs' models, and failed loads", othersModels},
	{"a late cancel", lateCancel},
	{"a full disk", fullDisk},
	{"nothing goes stale", nothingGoesStale},
}

// button is the selector of a button in the list of models.
func button(label string) string { return fmt.Sprintf(`#stored [aria-label^=%q]`, label) }

func fromDownloadToChat(t *testing.T, s *site, b tab) {
	entry := catalog.Entries()[0]
	s.hub.AddModel(t, entry.Repo, "=small-"+entry.Quant+".gguf", synth.Spec{Shards: 3})
	b.open(s)
	b.Shows("#catalog", "estimate")
	b.Until(`location.hash === "#models" && !JSON.stringify([navigation.entries().map(e => e.url), localStorage]).includes("same")`)

	s.hub.SetFault(hubtest.HangAfter(2048))
	b.Click("#catalog button")
	b.Shows("#stored", ".0 KiB of")
	b.DoubleClick(button("Cancel"), `text("#stored").includes("Resume")`)
	b.Shows("#stored", "Incomplete")
	s.hub.SetFault(nil)
	b.Click(button("Resume"))
	b.Until(`$$("#stored li").length === 1 && $('` + button("Load") + `')`)
	b.Click(button("Load"))
	b.Shows("#fidelity", "lossless")

	// A greedy random model repeats itself until it is stopped.
	b.Paste("#setting-temperature", "0")
	b.enter("#prompt", "Hello <b>there</b>")
	b.Until(`text(".answer > .prose").length > 0 && /^\d/.test(text("#rate")) && /^\d+%/.test(text("#hit-rate"))`)
	b.Shows("#map-story", "This token needed 16 of 64 experts")
	b.Click("#stop")
	b.Shows(".answer footer", "Stopped")
	b.Until(`Object.keys(localStorage).some(key => key.includes("/run/"))`)
	before := b.Eval(`text("#messages")`)
	says(t, before, "Hello <b>there</b>")
	b.Reload()
	same(t, b.Eval(`text("#messages")`), before)

	b.view("settings")
	b.Paste("#setting-max_tokens", "12")
	b.Paste("#setting-experts_used", "2")
	b.Click("#apply")
	const lossy = "lossy (n-expert-used 2)"
	b.Shows("#fidelity", lossy)
	b.Click("#regenerate")
	b.Shows(".answer footer", "12 tokens")
	b.Shows(".answer footer", lossy)
	b.view("runs")
	b.Shows("#run-table", lossy)
	b.Until(`$$("#chart .u-series").length === 3`)
	rows, err := csv.NewReader(strings.NewReader(b.Saved("#save-runs"))).ReadAll()
	must(t, err)
	for column, want := range map[string]string{"fidelity": lossy, "tokens": "12", "model": "'=small-" + entry.Quant, "setting_n_expert_used": "2"} {
		if i := slices.Index(rows[0], column); len(rows) != 3 || i < 0 || rows[1][i] != want {
			t.Errorf("%s is not %q in %q", column, want, rows)
		}
	}

	b.view("models")
	b.Click(button("Unload"))
	b.Click(button("Delete"))
	b.Click("#agree")
	b.Shows("#stored", "No model yet")
}

func othersModels(t *testing.T, s *site, b tab) {
	outside := writeModel(t, t.TempDir(), "m.gguf", 1)[0]
	model, err := os.ReadFile(outside)
	must(t, err)
	s.home.Ollama("tiny:1b", localtest.Layer{Kind: "model", Content: model})
	s.home.LMStudio("maker/Studio-GGUF/studio-Q4_K_M.gguf", model)
	s.home.LlamaCppFlat("maker/Flat-GGUF", "Q4_K_M", "flat-Q4_K_M.gguf", model)
	s.home.KeepUnchanged()
	s.home.Link(outside, filepath.Join(s.folder, "linked.gguf"))
	s.home.Write(filepath.Join(s.folder, "imatrix.gguf"), model)
	s.home.Write(filepath.Join(s.folder, "half.gguf"), model[:len(model)/2])
	must(t, os.Remove(writeModel(t, s.folder, "shards.gguf", 3)[1]))
	// offers waits until the row with these words has these buttons.
	offers := func(words, buttons string) {
		t.Helper()
		b.Until(fmt.Sprintf(`[...$$("#stored li").find(li => li.textContent.includes(%q)).querySelectorAll("button")].map(e => e.textContent).join() === %q`, words, buttons))
	}
	b.open(s)
	for words, buttons := range map[string]string{
		"from Ollama": "Load", "from LM Studio": "Load", "from llama.cpp": "Load", "a link in your folder": "Remove link,Load", "cut short": "Delete", "files are missing": "Delete",
	} {
		offers(words, buttons)
	}
	same(t, b.Eval(`$$("#stored li").length`), "6")

	b.Click(button("Load tiny:1b"))
	b.Until(`text("#model-name") === "tiny:1b"`)
	b.view("settings")
	b.Paste("#setting-experts_used", "99")
	b.Click("#apply")
	b.Shows("#notices", "tiny:1b still answers")
	b.Paste("#setting-max_tokens", "2")
	b.view("models")
	b.photograph("others")
	b.Until(`$("#notices").getBoundingClientRect().bottom <= $("#models").getBoundingClientRect().top`)
	b.Resize(360, 740)
	b.view("history")
	b.Until(`$("#notices").getBoundingClientRect().bottom <= $("#history").getBoundingClientRect().top`)
	b.photograph("notice")
	b.Resize(1440, 900)
	b.Click("#notices .quiet")
	s.await("/app/status", "failure", "")
	b.view("chat")
	b.ask("Hi")
	b.Shows(".answer footer", "tiny:1b · 2 tokens")

	s.call(200, "/v1/completions", dict{"model": "linked", "prompt": "Hi", "max_tokens": 1})
	b.Until(`text("#model-name") === "linked"`)
	b.view("models")
	b.Click(button("Unload"))
	b.Click(button("Remove link"))
	b.Shows("#question-text", "stays where it is")
	b.Click("#agree")
	if b.Until(`$$("#stored li").length === 5`); !exists(outside) {
		t.Error("the link's model was deleted")
	}

	// A start whose last model has gone.
	writeModel(t, s.folder, "last.gguf", 1)
	s.load(s.stored().Get(`#(name=="last").id`).String(), nil)
	must(t, s.Unload())
	must(t, os.Remove(filepath.Join(s.folder, "last.gguf")))
	_ = s.app.ReturnToLast(nil, func(string) {})
	b.Reload()
	b.Shows("#notices", "no longer at")
	same(t, b.Eval(`text("#notices").match(/not loaded/g).length`), "1")
}

func lateCancel(t *testing.T, _ *site, b tab) {
	s, outcome := startHeld(t)
	b.open(s)
	b.view("models")
	s.call(200, "/app/load", dict{"id": s.id("b")})
	b.Until(`window.cancel = $('` + button("Cancel b") + `')`)
	b.Click(button("Cancel b"))
	b.Until(`text("#model-name").startsWith("Going back to a") && !$('` + button("Cancel") + `')`)

	// One click lands on Unload as it appears, and one on the Cancel of a tab that lags behind.
	b.Eval(`new MutationObserver(() => $(".unload")?.click()).observe($("#stored"), {childList: true})`)
	outcome <- nil
	b.Until(`$(".unload")`)
	b.Eval(`cancel.onclick()`)
	expect(t, s.call(200, "/app/status", nil), "model.name", "a")
}

func fullDisk(t *testing.T, s *site, b tab) {
	writeModel(t, s.folder, "a.gguf", 1)
	s.load(s.stored().Get("0.id").String(), nil)
	huge := []byte("more than any disk holds")
	s.hub.Commit("o/huge", map[string][]byte{"huge.gguf": huge})
	s.hub.Inflate(huge, 1<<50)
	b.open(s)
	b.view("models")
	b.enter("#source", "o/huge")
	b.Shows("#stored [role=alert]", "Not enough disk space: this needs 1.0 PiB")
	b.photograph("full-disk")
	b.Click(button("Dismiss"))
	b.Until(`$$("#stored li").length === 1 && $("#stored .loaded")`)
}

// relay returns an address that leads to whichever site is set, so that a server can go and another return in its place.
func relay(t *testing.T) (address string, set func(*site)) {
	var current atomic.Pointer[site]
	proxy := &httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		target, _ := url.Parse(current.Load().URL)
		r.SetURL(target)
		r.Out.Host = r.In.Host
	}, ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }}
	front := httptest.NewServer(proxy)
	t.Cleanup(func() {
		_ = front.Config.Close() // Close would wait for the page's stream
	})
	return front.URL, current.Store
}

func nothingGoesStale(t *testing.T, s *site, b tab) {
	const blank = `text("#rate") + text("#read") + text("#hit-rate") + text("#resident") === "––––" && !text("#map-story").includes("needed")`
	answer := func(question string) {
		t.Helper()
		b.ask(question)
		b.Until(`/^\d/.test(text("#rate")) && text("#phase") === "Last answer" && text("#map-story").includes("needed")`)
	}
	writeModel(t, s.folder, "first.gguf", 1)
	writeModel(t, s.folder, "second.gguf", 1)
	s.load(s.stored().Get("0.id").String(), dict{"context": 256})
	address, set := relay(t)
	set(s)
	b.Go(address + "/#key=" + key)
	b.Paste("#setting-max_tokens", "4")
	answer("Hi")
	b.send(long("a"))
	b.Shows("#notices", "too long")

	s.load(s.stored().Get("1.id").String(), nil)
	b.Until(`text("#model-name") === "second" && !text("#notices") && ` + blank)
	answer("Again")

	b.Paste("#prompt", "kept")
	must(t, s.Stop())
	b.Shows("#notices", "cannot be reached")
	b.Until(`text("#model-name") === "No connection" && !text("#fidelity") && $("#send").disabled && ` + blank)

	next := start(t)
	writeModel(t, next.folder, "third.gguf", 1)
	next.load(next.stored().Get("0.id").String(), nil)
	set(next)
	b.Until(`text("#model-name") === "third" && text("#stored h3") === "third" && !text("#notices") && $("#prompt").value === "kept" && ` + blank)
	answer("Once more")
}
