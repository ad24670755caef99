package page_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// A tab is a page in headless Chromium. Its test fails if the console shows an error that was not expected.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	errors []string
}

func openBrowser(t *testing.T) *tab {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not on the PATH")
	}
	must(t, err)
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path), chromedp.WindowSize(1440, 900), chromedp.Flag("no-sandbox", os.Geteuid() == 0)}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	options = append(options, chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	return newTab(ctx, t)
}

func newTab(parent context.Context, t *testing.T) *tab {
	ctx, cancel := chromedp.NewContext(parent)
	b, messages := &tab{t: t, ctx: ctx}, chromedp.Console(ctx)
	go func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type == "error" || m.Type == "warning" || m.Type == chromedp.ConsoleException {
				b.mu.Lock()
				b.errors = append(b.errors, m.Text+" at "+m.URL)
				b.mu.Unlock()
			}
		}
	}()
	t.Cleanup(func() {
		if errors := b.takeErrors(); errors != "" {
			t.Errorf("the console shows:\n%s", errors)
		}
		cancel()
	})
	return b
}

func (b *tab) takeErrors() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	errors := strings.Join(b.errors, "\n")
	b.errors = nil
	return errors
}

// expectRefusal takes the line that Chromium logs for a refused request.
func (b *tab) expectRefusal(status string) {
	b.t.Helper()
	for line := range strings.SplitSeq(b.takeErrors(), "\n") {
		says(b.t, line, "status of "+status)
	}
}

const patience = 20 * time.Second

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

// eval gives a script $, $$ and text, which take selectors.
func eval[T any](b *tab, script string) T {
	b.t.Helper()
	const helpers = `const $ = s => document.querySelector(s), $$ = s => [...document.querySelectorAll(s)], text = s => $$(s).map(e => e.textContent).join("\n");`
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T]("{"+helpers+script+"}", chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

func (b *tab) until(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !eval[bool](b, "Boolean("+condition+")"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\nThe page shows:\n%.3000s", condition, eval[string](b, "document.body.innerText"))
		}
	}
}

func (b *tab) shows(selector, words string) {
	b.t.Helper()
	b.until(fmt.Sprintf("text(%q).includes(%q)", selector, words))
}

// click uses the mouse, once the element is enabled and nothing covers it.
func (b *tab) click(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`((e) => {
		if (!e || e.disabled) return false;
		e.scrollIntoView({block: "nearest"});
		const r = e.getBoundingClientRect();
		return e.contains(document.elementFromPoint(...window.centre = [r.x + r.width / 2, r.y + r.height / 2]));
	})($(%q))`, selector))
	centre := eval[[]float64](b, "window.centre")
	b.do(chromedp.MouseClickXY(centre[0], centre[1]))
}

// enter types into a field and presses Enter.
func (b *tab) enter(selector, text string) {
	b.t.Helper()
	b.click(selector)
	b.do(chromedp.KeyEvent(text + "\r"))
}

// saved returns the text of the file that a button saves.
func (b *tab) saved(selector string) string {
	b.t.Helper()
	eval[bool](b, `URL.createObjectURL = blob => (window.saved = blob, ""); HTMLAnchorElement.prototype.click = () => {}; delete window.saved`)
	b.click(selector)
	return eval[string](b, "window.saved.text()")
}
