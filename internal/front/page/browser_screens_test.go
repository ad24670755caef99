package page_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/gguf/synth"
)

var screenScenarios = []scenario{{"every screen, with 256 experts", everyScreen}}

// fits checks that nothing is wider than its place.
func (b tab) fits() {
	b.t.Helper()
	b.Until(`$$("body, body > header, nav, .page, #transcript, #live, #history, dialog").every(e => e.scrollWidth <= e.clientWidth)`)
}

// photograph saves the screen in both themes, if BIGMOE_SCREENSHOTS names a folder.
func (b tab) photograph(name string) {
	b.t.Helper()
	dir := os.Getenv("BIGMOE_SCREENSHOTS")
	if dir == "" {
		return
	}
	browser := strings.Split(b.t.Name(), "/")[1]
	b.Eval(`window.darkRule ??= [...document.styleSheets].flatMap(sheet => [...sheet.cssRules]).find(rule => rule.conditionText?.includes("dark"))`)
	for _, theme := range [][2]string{{"dark", "all"}, {"light", "not all"}} {
		b.Eval(fmt.Sprintf(`document.documentElement.style.colorScheme = %q; darkRule.media.mediaText = %q; dispatchEvent(new Event("hashchange"))`, theme[0], theme[1]))
		b.Screenshot(filepath.Join(dir, fmt.Sprintf("%s-%s-%s-%s.png", browser, name, b.Eval("innerWidth"), theme[0])))
	}
}

// mapIsTrue holds if the canvas has as many cells of each colour as the legend says, and each is large enough to see.
const mapIsTrue = `(() => {
	const map = $("#map"), pixels = new Uint32Array(map.getContext("2d").getImageData(0, 0, map.width, map.height).data.buffer), areas = new Map();
	for (const pixel of pixels) if (pixel) areas.set(pixel, (areas.get(pixel) ?? 0) + 1);
	const ascending = (list) => list.filter(Boolean).sort((a, b) => a - b);
	const counts = ascending($$("#map-legend b").map(e => Number(e.textContent.replace(",", ""))));
	const cell = [...areas.values()].reduce((a, b) => a + b) / 1024;
	return counts.length > 1 && ascending([...areas.values()]).join() === counts.map(n => n * cell).join() && cell >= 9 && map.width >= 0.8 * map.clientWidth;
})()`

func everyScreen(t *testing.T, s *site, b tab) {
	_, err := synth.Write(filepath.Join(s.folder, "A-model-with-a-very-long-name-256x1B-Instruct-2507-UD-Q4_K_XL.gguf"), synth.Spec{Experts: 256, Used: 8})
	must(t, err)
	s.load(s.stored().Get("0.id").String(), nil)
	b.open(s)
	b.Shows("#map-shape", "4 layers, 256 in each")
	b.photograph("welcome")
	b.Paste("#setting-max_tokens", "3")
	b.Paste("#setting-temperature", "warm")
	b.Paste("#setting-context", "4k")
	b.ask("Hi")
	b.Click("#regenerate")
	b.Shows(".versions", "2 of 2")
	b.Shows("#map-story", "The last token needed 32 of 1,024 experts")
	b.Until(mapIsTrue)

	for _, screen := range []struct {
		width, height int
		views         []string
	}{{1440, 900, []string{"chat", "settings", "runs", "models"}}, {360, 740, []string{"settings", "runs", "models", "history", "live", "chat"}}} {
		b.Resize(screen.width, screen.height)
		for _, view := range screen.views {
			b.view(view)
			b.Until(fmt.Sprintf(`$("#%s").offsetWidth > 300`, view))
			b.fits()
			if view == "live" {
				b.Until(mapIsTrue)
			}
			b.photograph(view)
			if view == "settings" {
				b.Eval(`$("#import").scrollIntoView({block: "center"})`)
				b.photograph("data")
			}
			b.Paste("#setting-temperature", "")
		}
	}

	// Above the chat, the panel says in words what came from the disk.
	b.Until(`/^\d.*B from disk per token$/.test(text("#read") + " " + $(".figures .read dt").innerText) && $("#read").offsetHeight`)
	b.Until(`$("#sources-legend").innerText.replace(/\s+/g, " ").trim() ===
		(100 - parseInt(text("#hit-rate"))) + "% of experts from disk " + text("#hit-rate") + " from memory"`)
	b.Click("#edit-0")
	b.fits()
	b.photograph("edit")
	b.view("history")
	b.Click("#conversations .rename")
	b.fits()
	b.photograph("rename")
}
