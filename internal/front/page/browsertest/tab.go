package browsertest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// Keys for Type.
const (
	Enter  = "\uE007"
	Escape = "\uE00C"
)

// A Tab is a page in a window of its own, so that it is never hidden. Its test fails if the console shows an error.
// Its scripts can use $, $$ and text, which take selectors.
type Tab struct {
	t       *testing.T
	browser *Browser
	id      string
}

// NewTab opens an empty tab of 1,440 by 900 px, which is emptied when t ends.
func (b *Browser) NewTab(t *testing.T) *Tab {
	if len(b.spare) == 0 {
		created, err := b.call("browsingContext.create", dict{"type": "window"})
		must(t, err)
		b.spare = append(b.spare, created.Get("context").String())
	}
	tab := &Tab{t, b, b.spare[len(b.spare)-1]}
	b.spare = b.spare[:len(b.spare)-1]
	t.Cleanup(func() {
		tab.do("input.releaseActions", dict{}) // a failed test may have left a button down
		tab.Go("about:blank")
		b.spare = append(b.spare, tab.id)
		if errors := b.takeErrors(); errors != nil {
			t.Errorf("the console shows:\n%s", strings.Join(errors, "\n"))
		}
	})
	tab.Resize(1440, 900)
	return tab
}

// Another opens a second tab, with the same storage.
func (tab *Tab) Another() *Tab { return tab.browser.NewTab(tab.t) }

func (tab *Tab) do(method string, params dict) gjson.Result {
	tab.t.Helper()
	params = maps.Clone(params)
	params["context"] = tab.id
	result, err := tab.browser.call(method, params)
	must(tab.t, err)
	return result
}

// Go waits until the page has loaded.
func (tab *Tab) Go(url string) {
	tab.t.Helper()
	tab.do("browsingContext.navigate", dict{"url": url, "wait": "complete"})
}

// Reload waits until the page has loaded.
func (tab *Tab) Reload() {
	tab.t.Helper()
	tab.Eval(`window.reloading = true`)
	tab.do("browsingContext.reload", dict{"wait": "complete"})
	tab.Until(`!window.reloading && document.readyState === "complete"`) // Firefox may take a change of the hash for the end
}

// Resize sets the size of the page.
func (tab *Tab) Resize(width, height int) {
	tab.t.Helper()
	tab.do("browsingContext.setViewport", dict{"viewport": dict{"width": width, "height": height}})
}

func (tab *Tab) evaluate(script string) (gjson.Result, error) {
	const helpers = `const $ = s => document.querySelector(s), $$ = s => [...document.querySelectorAll(s)], text = s => $$(s).map(e => e.textContent).join("\n");`
	result, err := tab.browser.call("script.evaluate", dict{"expression": "{" + helpers + script + "}", "target": dict{"context": tab.id}, "awaitPromise": true})
	if exception := result.Get("exceptionDetails.text"); exception.Exists() {
		err = errors.New(exception.String() + " in " + script)
	}
	return result.Get("result"), err
}

// Eval runs statements, and returns the last one's value if that is a string, a number or a boolean.
func (tab *Tab) Eval(script string) string {
	tab.t.Helper()
	result, err := tab.evaluate(script)
	must(tab.t, err)
	return result.Get("value").String()
}

// await returns the first value of an expression that is truthy. Until then it may also throw.
func (tab *Tab) await(expression string) string {
	tab.t.Helper()
	// It is tried in the page for a while, which costs far less than asking each time.
	script := `(async () => {
		for (const end = Date.now() + 2000; ; await new Promise((resume) => setTimeout(resume, 25))) {
			try { const value = (` + expression + `); if (value) return String(value) } catch (error) { if (Date.now() > end) throw error }
			if (Date.now() > end) return "";
		}
	})()`
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		result, err := tab.evaluate(script)
		if value := result.Get("value").String(); value != "" {
			return value
		} else if time.Now().After(deadline) {
			tab.t.Fatalf("never true: %s (%.200v)\nThe page shows:\n%.3000s", expression, err, tab.Eval("document.body.innerText"))
		}
	}
}

// Until waits for a condition.
func (tab *Tab) Until(condition string) {
	tab.t.Helper()
	tab.await("Boolean(" + condition + ")")
}

// Shows waits until the elements have the words.
func (tab *Tab) Shows(selector, words string) {
	tab.t.Helper()
	tab.Until(fmt.Sprintf("text(%q).includes(%q)", selector, words))
}

// Click waits until the element is enabled and nothing covers it, and then clicks its centre with the mouse.
// If the page has moved by the time that the button goes down, the press has no effect and is tried again.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	for range 5 {
		centre := gjson.Parse(tab.await(fmt.Sprintf(`((e) => {
			e.scrollIntoView({block: "nearest"});
			const r = e.getBoundingClientRect(), centre = window.clicked = [r.x + r.width / 2, r.y + r.height / 2].map(Math.round);
			window.missed = true;
			window.onpointerdown = (event) => void (missed = !event.target.closest(%[1]q));
			addEventListener("click", window.guard ??= (event) => missed && event.isTrusted && (event.preventDefault(), event.stopPropagation()), true);
			return !e.disabled && e.contains(document.elementFromPoint(...centre)) && JSON.stringify(centre);
		})($(%[1]q))`, selector)))
		tab.do("input.performActions", dict{"actions": []dict{{"type": "pointer", "id": "mouse", "actions": []dict{
			{"type": "pointerMove", "x": centre.Get("0").Int(), "y": centre.Get("1").Int(), "duration": 0},
			{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0},
		}}}})
		tab.do("input.releaseActions", dict{}) // or the next click might count as this one's double
		if tab.Eval("missed") == "false" {
			return
		}
	}
	tab.t.Fatalf("%s moves whenever it is clicked", selector)
}

// DoubleClick clicks, waits for a condition, and gives the second click to whatever is then under the pointer.
// A script makes that one, as a busy browser would count two real clicks as separate.
func (tab *Tab) DoubleClick(selector, between string) {
	tab.t.Helper()
	tab.Click(selector)
	tab.Until(between)
	tab.Eval(`for (const type of ["mousedown", "mouseup", "click"])
		document.elementFromPoint(...clicked).dispatchEvent(new MouseEvent(type, {detail: 2, bubbles: true, cancelable: true}))`)
}

// Type types over what a field holds.
func (tab *Tab) Type(selector, text string) {
	tab.t.Helper()
	tab.Click(selector)
	tab.Eval(fmt.Sprintf(`$(%q).select()`, selector))
	var actions []dict
	for _, key := range text {
		actions = append(actions, dict{"type": "keyDown", "value": string(key)}, dict{"type": "keyUp", "value": string(key)})
	}
	tab.do("input.performActions", dict{"actions": []dict{{"type": "key", "id": "keyboard", "actions": actions}}})
	// Firefox scrolls to the caret in the next frame, which would take the page from under a click made sooner.
	tab.Eval(`new Promise(done => requestAnimationFrame(() => setTimeout(done)))`)
}

// Paste puts a text in a field at once.
func (tab *Tab) Paste(selector, text string) {
	tab.t.Helper()
	tab.Eval(fmt.Sprintf(`$(%[1]q).value = %[2]q; for (const type of ["input", "change"]) $(%[1]q).dispatchEvent(new Event(type))`, selector, text))
}

// Choose gives a file to a file input.
func (tab *Tab) Choose(selector, path string) {
	tab.t.Helper()
	input, err := tab.evaluate(fmt.Sprintf("$(%q)", selector))
	must(tab.t, err)
	tab.do("input.setFiles", dict{"element": dict{"sharedId": input.Get("sharedId").String()}, "files": []string{path}})
}

// Saved returns the text of the file that a button saves.
func (tab *Tab) Saved(selector string) string {
	tab.t.Helper()
	tab.Eval(`URL.createObjectURL = blob => (window.saved = blob, ""); HTMLAnchorElement.prototype.click = () => {}; delete window.saved`)
	tab.Click(selector)
	tab.Until("window.saved")
	return tab.Eval("window.saved.text()")
}

// Screenshot writes a PNG file.
func (tab *Tab) Screenshot(path string) {
	tab.t.Helper()
	png, err := base64.StdEncoding.DecodeString(tab.do("browsingContext.captureScreenshot", dict{}).Get("data").String())
	must(tab.t, err)
	must(tab.t, os.WriteFile(path, png, 0o644))
}
