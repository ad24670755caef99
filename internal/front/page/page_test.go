package page_test

import (
	"context"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/server"
	"github.com/bigmoe/bigmoe/internal/front/server/servertest"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/models/catalog"
	"github.com/bigmoe/bigmoe/internal/models/hub/hubtest"
)

const idle = `$("#stop").hidden && $(".answer:last-child .facts")`

func TestPageFromDownloadToChat(t *testing.T) {
	s, b := start(t), openBrowser(t)
	entry := catalog.Entries()[0]
	s.hub.AddModel(t, entry.Repo, "=small-"+entry.Quant+".gguf", synth.Spec{})
	b.do(chromedp.Navigate(s.URL + "/#key=" + key))
	b.shows("#catalog", "estimate")
	b.until(`location.hash === "#models" && !JSON.stringify([navigation.entries().map(e => e.url), localStorage]).includes("same")`)

	s.hub.SetFault(hubtest.HangAfter(2048))
	b.click("#catalog button")
	b.shows("#stored", "2.0 KiB of")
	b.click(`#stored [aria-label^="Cancel"]`)
	s.hub.SetFault(nil)
	b.click(`#stored [aria-label^="Resume"]`)
	b.click(`#stored [aria-label^="Load"]`)
	b.shows("#fidelity", "lossless")

	// A greedy random model repeats itself until it is stopped.
	b.click(`nav [href="#settings"]`)
	b.enter("#setting-temperature", "0")
	b.click(`nav [href="#chat"]`)
	b.enter("#prompt", "Hello <b>there</b>")
	b.until(`text(".answer > .prose").length > 0 && /^\d/.test(text("#rate")) && /^\d+%/.test(text("#hit-rate"))`)
	b.shows("#map-story", "This token needed 16 of 64 experts")
	b.click("#stop")
	b.shows(".answer footer", "Stopped")
	s.await("/app/activity", "generating", "false")
	b.until(`Object.keys(localStorage).some(key => key.includes("/run/"))`)
	before := eval[string](b, `text("#messages")`)
	says(t, before, "Hello <b>there</b>")
	b.do(chromedp.Reload())
	b.shows("#conversations", "Hello")
	if after := eval[string](b, `text("#messages")`); after != before {
		t.Errorf("after a reload the conversation is %q, want %q", after, before)
	}

	b.click(`nav [href="#settings"]`)
	b.enter("#setting-max_tokens", "12")
	b.enter("#setting-experts_used", "2")
	b.click("#apply")
	const lossy = "lossy (n-expert-used 2)"
	b.shows("#fidelity", lossy)
	b.click("#regenerate")
	b.shows(".answer footer", "12 tokens")
	b.shows(".answer footer", lossy)
	b.click(`nav [href="#runs"]`)
	b.shows("#run-table", lossy)
	b.until(`$$("#chart .u-series").length === 3`)
	rows, err := csv.NewReader(strings.NewReader(b.saved("#save-runs"))).ReadAll()
	must(t, err)
	for column, want := range map[string]string{"fidelity": lossy, "tokens": "12", "model": "'=small-" + entry.Quant, "setting_n_expert_used": "2"} {
		if i := slices.Index(rows[0], column); len(rows) != 3 || i < 0 || rows[1][i] != want {
			t.Errorf("%s is not %q in %q", column, want, rows)
		}
	}

	b.do(chromedp.EmulateViewport(390, 844))
	for _, view := range []string{"chat", "live", "runs", "settings", "models"} {
		b.click(fmt.Sprintf(`nav [href="#%s"]`, view))
		b.until(fmt.Sprintf(`$("#%s").offsetWidth > 300 && $$("body, .page, #transcript, #live").every(e => e.scrollWidth <= e.clientWidth)`, view))
	}
	b.click(`#stored [aria-label^="Unload"]`)
	b.click(`#stored [aria-label^="Delete"]`)
	b.click("#confirm-dialog .danger")
	b.shows("#stored", "No model yet")
}

// script serves a model that writes given texts, which no random model would.
func (s *site) script(outputs ...string) *servertest.Scripted {
	model := servertest.Script(s.t, servertest.Template, outputs...)
	must(s.t, s.Load(func() (server.Model, error) { return model, nil }))
	return model
}

func TestPageShowsHostileOutputAsText(t *testing.T) {
	s, b := start(t), openBrowser(t)
	raw := []string{
		`<script>window.ran = 1</script>`, `<img src="/fetched" onerror="window.ran = 1">`, `a <code><img/src=/fetched> b`,
		`<style>body { display: none }</style>`, `<form id="composer"><button>Go</button></form>`, `<!-- hidden -->`,
	}
	markdown := "![tracker](" + s.hub.URL + "/pixel.png) [script](javascript:window.ran=1) [data](data:text/html,x) [local](/app/status)\n\n" +
		"[web][1] **bold**\n\n```html\n<i>code</i>\n```\n\n[1]: " + s.hub.URL + "/page"
	s.script("<think>\n" + raw[1] + "\n</think>\n\n" + strings.Join(raw, "\n\n") + "\n\n" + markdown)
	b.do(chromedp.Navigate(s.URL + "/#key=" + key))
	b.shows("#fidelity", "lossless")
	b.enter("#prompt", "Hi")
	b.until(idle + ` && !$("details").open`)
	b.click("summary")
	b.shows("details", raw[1])
	for _, text := range append(raw, "image: tracker", "script data local") {
		b.shows(".answer > .prose", text)
	}
	b.shows("pre", "<i>code</i>")
	b.shows("strong", "bold")
	links := eval[[]string](b, `$$(".prose a").map(a => a.href + " " + a.rel)`)
	if want := []string{s.hub.URL + "/pixel.png noopener noreferrer", s.hub.URL + "/page noopener noreferrer"}; !slices.Equal(links, want) {
		t.Errorf("the links are %q, want %q", links, want)
	}
	if eval[bool](b, `Boolean(window.ran || $(".prose :is(img, script, style, form, i)"))`) || len(s.hub.TakeRequests()) > 0 {
		t.Error("the model's markup took effect")
	}
}

func TestPageLosesNothing(t *testing.T) {
	s, b := start(t), openBrowser(t)
	model := s.script("An answer.")
	hold := make(chan struct{})
	model.Before = func(ctx context.Context, r bigmoe.Request) error {
		if r.Messages[len(r.Messages)-1].Content == "Wait" {
			select {
			case <-hold:
			case <-ctx.Done():
			}
		}
		return nil
	}
	b.do(chromedp.Navigate(s.URL))
	b.enter("#key", "wrong")
	b.shows("#key-reason", "refused")
	b.enter("#key", " "+key)
	b.shows("#fidelity", "lossless")
	b.expectRefusal("401")

	eval[bool](b, `Object.assign(localStorage, {"bigmoe/1/chat/a": '{"messages": 3', "bigmoe/1/run/a": "null", "bigmoe/2/chat/a": "newer", "bigmoe/1/setting/top_p": "{torn"}); true`)
	b.do(chromedp.Reload())
	b.shows("#notices", "newer BigMoe: 4")
	b.click("#notices .quiet")
	b.click(`nav [href="#settings"]`)
	b.enter("#setting-top_p", "0.5")
	exported := b.saved("#export")
	for _, kept := range []string{`messages\": 3`, "newer", "{torn", "0.5"} {
		says(t, exported, kept)
	}

	b.click(`nav [href="#chat"]`)
	b.enter("#prompt", "First")
	b.until(idle)
	eval[bool](b, `$("#prompt").value = "x".repeat(5000); true`)
	b.click("#send")
	b.shows("#notices", "4,096 tokens")
	b.until(`$("#prompt").value.length === 5000 && $$("#messages > *").length === 2 && !($("#prompt").value = "")`)
	b.expectRefusal("400")

	// A second tab goes on with the conversation while the first waits for its answer.
	b.enter("#prompt", "Wait")
	b.shows(".waiting", "Reading the prompt")
	other := newTab(b.ctx, t)
	other.do(chromedp.Navigate(s.URL + "/#key=" + key))
	other.shows("#fidelity", "lossless")
	other.enter("#prompt", "Other")
	b.until(`Object.values(localStorage).some(record => record.includes("Other"))`)
	close(hold)
	b.shows("#notices", "Both versions are kept")
	other.until(idle + ` && $$("#conversations li").length === 2`)
	other.shows("#messages", "Other")

	eval[bool](other, `for (let n = 1 << 22, i = 0; n; ) try { localStorage.setItem("filler" + i++, "x".repeat(n)) } catch { n >>= 1 }; true`)
	other.enter("#prompt", "Unsaved")
	other.shows("#notices", "storage is full")
	other.until(idle)
	says(t, other.saved("#notices button"), "Unsaved")
}

func TestReloadBeforeTheFirstTokenLosesNothing(t *testing.T) {
	s, b := start(t), openBrowser(t)
	var requests atomic.Int32
	s.script("An answer.").Before = func(ctx context.Context, _ bigmoe.Request) error {
		if requests.Add(1) > 1 {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	b.do(chromedp.Navigate(s.URL + "/#key=" + key))
	b.shows("#fidelity", "lossless")
	b.enter("#prompt", "Hi")
	b.click("#regenerate")
	b.shows(".waiting", "Reading the prompt")
	eval[bool](b, `dispatchEvent(new Event("pagehide"))`) // a real reload may end the request first
	says(t, eval[string](b, `Object.values(localStorage).join()`), "An answer.")
	b.do(chromedp.Reload())
	b.shows("#messages", "An answer.")

	b.shows("#fidelity", "lossless")
	b.enter("#prompt", "A long question")
	b.shows(".answer:last-child .waiting", "Reading the prompt")
	b.do(chromedp.Reload())
	b.shows("#messages", "A long question")
}
