package page_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/bigmoe/bigmoe/internal/base"
)

// paste sends a message that would take long to type.
func (b *tab) paste(text string) {
	b.t.Helper()
	eval[bool](b, fmt.Sprintf(`$("#prompt").value = %q; true`, text))
	b.click("#send")
}

func TestPageOffersToLeaveOutTheOldestTurns(t *testing.T) {
	s, b := start(t), openBrowser(t)
	model := s.script("<think>\nHm.\n</think>\n\nAn answer.")
	// reads checks which questions the latest prompt had, and that the page shows so many messages.
	reads := func(want string, shown, leftOut int) {
		t.Helper()
		b.until(fmt.Sprintf(`%s && $$("#messages article").length === %d && $$(".left-out").length === %d`, idle, shown, leftOut))
		request, _ := model.Last()
		got := ""
		for _, m := range request.Messages {
			if m.Role != "assistant" {
				got += m.Content[:1]
			}
		}
		if got != want {
			t.Errorf("the model read %q, want %q", got, want)
		}
	}
	b.do(chromedp.Navigate(s.URL + "/#key=" + key))
	b.shows("#fidelity", "lossless")
	// As the first release stored them, with an answer that failed.
	eval[bool](b, `localStorage["bigmoe/1/setting/system"] = '"System"';
		localStorage["bigmoe/1/chat/old"] = JSON.stringify({id: "old", revision: "r", time: 1, title: "Old", messages: [..."abcd"].flatMap(letter =>
			[{role: "user", content: letter.repeat(800)}, {role: "assistant", content: letter === "d" ? "" : "Yes.", finish: letter === "d" ? "error" : "stop"}])}); true`)
	b.do(chromedp.Reload())
	b.shows("#fidelity", "lossless")
	b.paste("e")
	reads("Sabcde", 10, 0)

	b.paste(strings.Repeat("f", 700))
	b.shows("#leave-out", "Send without the oldest turns")
	b.expectRefusal("400")
	reads("Sabcde", 10, 0)
	b.click("#leave-out")
	reads("Sdef", 12, 6)
	b.until(`!text("#notices") && !$("#prompt").value && $("#left-out + article").textContent.startsWith("d")`)

	b.do(chromedp.Reload())
	b.shows("#fidelity", "lossless")
	b.paste(strings.Repeat("g", 700))
	reads("Sdefg", 14, 6)
	if request, _ := model.Last(); request.Conversation != "old" {
		t.Errorf("the conversation was named %q", request.Conversation)
	}

	b.paste(strings.Repeat("h", 5000))
	b.shows("#notices", "too long")
	b.expectRefusal("400")
	b.until(`!$("#leave-out") && $("#prompt").value.length === 5000`)

	b.click("#notices .quiet")
	b.click("#left-out button")
	b.click("#regenerate")
	b.shows("#leave-out", "Answer again")
	b.expectRefusal("400")
	reads("Sdefg", 14, 0)
	b.click("#new-chat")
	b.until(`!$("#leave-out")`)
}

func TestPageShowsTheLimitAndMeetsItInAnAnswer(t *testing.T) {
	s, b := start(t), openBrowser(t)
	writeModel(t, s.folder, "a.gguf", 1)
	s.load(s.stored().Get("0.id").String(), nil)
	b.do(chromedp.Navigate(s.URL + "/#key=" + key))
	b.shows("#context-story", "all that the model was trained for. That would leave")
	b.until(`$("#setting-context").placeholder === "now no cap"`)
	if offered := eval[[]string](b, `$$("#setting-cache_type_v option").slice(2).map(o => o.value)`); !slices.Equal(offered, base.CacheTypes[1:]) {
		t.Errorf("the page offers %q", offered)
	}

	eval[bool](b, `Object.assign(localStorage, {"bigmoe/1/setting/context": '"256"', "bigmoe/1/setting/temperature": '"0"',
		"bigmoe/1/setting/max_tokens": '"20"', "bigmoe/1/setting/cache_type_k": '"q8_0"'}); true`)
	b.do(chromedp.Reload())
	b.click(`nav [href="#settings"]`)
	b.click("#apply")
	b.shows("#context-story", "256 tokens, the cap that you set")
	b.shows("#fidelity", "lossy (cache-type-k q8_0)")
	b.paste("Hello")
	b.shows(".answer footer", "Cut off")
	b.shows(".answer footer", "cache-type-k q8_0")
	b.until(`!text("#notices")`) // the context did not end it

	// A greedy random model repeats itself until the context is full.
	eval[bool](b, `delete localStorage["bigmoe/1/setting/max_tokens"]`)
	b.paste("More")
	b.shows("#notices", "To lift the cap")
	b.until(`!$(".left-out")`)
	b.click("#leave-out")
	b.until(idle + ` && $$(".left-out").length === 2 && $$("#messages article").length === 4 && text("#notices").includes("is full") && !$("#leave-out")`)

	s.call(200, "/app/unload", dict{})
	b.until(`!text("#notices")`)
	b.click(`nav [href="#runs"]`)
	b.shows("#run-table", "cache-type-k q8_0")
}
