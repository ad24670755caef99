package bigmoe_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/session/statestore"
)

func stored(dir string) int64 { return statestore.Folder(dir).Size() }

// about returns a request of some 600 tokens that shares no block with one on another word.
func about(word string) bigmoe.Request { return ask(strings.Repeat(word+" ", 600/(len(word)+1))) }

// Whatever a client can see or time follows from the tokens that were computed for it.
func TestReuseDoesNotTellHowNearAGuessWas(t *testing.T) {
	forEachKind(t, func(t *testing.T, path string) {
		telling := func(pin string) bigmoe.Request {
			return briefed(400, strings.Repeat("So. ", 40)+"My PIN is "+pin+"."+strings.Repeat(" Go on.", 40))
		}
		for _, restart := range []bool{false, true} {
			seen := map[int]bool{}
			for _, guess := range []string{"0000", "4000", "4700", "4710"} {
				options := bigmoe.Options{StateDir: t.TempDir()}
				m := open(t, path, options)
				if generate(t, m, telling("4711")); restart {
					must(t, m.Close())
					m = open(t, path, options)
				}
				seen[generate(t, m, telling(guess)).CachedTokens] = true
			}
			if len(seen) != 1 || seen[0] {
				t.Errorf("restart %t: the guesses reused %v tokens", restart, seen)
			}
		}
	})
}

func TestACheckpointOfAGuessDoesNotTellEither(t *testing.T) {
	m := open(t, write(t, synth.Spec{Architecture: synth.Hybrid}), bigmoe.Options{StateDir: t.TempDir()})
	reused := func(noReuse bool, tokens ...[]int32) int {
		return generate(t, m, bigmoe.Request{Tokens: slices.Concat(tokens...), MaxTokens: 1, NoReuse: noReuse}).CachedTokens
	}
	others := slices.Repeat([]int32{30, 40, 50}, 200)
	reused(false, others)
	reused(true, others[:431], []int32{111})
	reused(true, []int32{60, 61})
	if n := reused(false, others[:431], []int32{111}); n%128 != 0 {
		t.Errorf("a right guess reused %d tokens", n)
	}
}

// Few of this model's checkpoints are written, as each is as large as a thousand tokens' rows.
var largeCheckpoints = synth.Spec{Architecture: synth.Hybrid, Taps: 500}

func TestASideRequestMayGoOnFromTheConversation(t *testing.T) {
	path := write(t, largeCheckpoints)
	for _, restart := range []bool{false, true} {
		options := bigmoe.Options{StateDir: t.TempDir()}
		m, r, known := open(t, path, options), briefed(300, strings.Repeat("Some text. ", 50)), 0
		for turn := range 3 {
			got := generate(t, m, r)
			if got.CachedTokens < known-1 {
				t.Errorf("restart %t, turn %d: reused %d of %d known tokens", restart, turn, got.CachedTokens, known)
			}
			r, known = followUp(r, got), got.PromptTokens
			generate(t, m, r)
			if r.Messages[len(r.Messages)-1].Content = strings.Repeat("Go on. ", 30); restart {
				must(t, m.Close())
				m = open(t, path, options)
			}
		}
	}
}

func TestNoReuseStoresNothing(t *testing.T) {
	forEachKind(t, func(t *testing.T, path string) {
		dir, r := t.TempDir(), briefed(1500, "Why?")
		m := open(t, path, bigmoe.Options{StateDir: dir})
		r.NoReuse = true
		generate(t, m, r)
		generate(t, m, ask("Hello")) // displaces it
		generate(t, m, r)
		must(t, m.Close())
		if files, _ := os.ReadDir(dir); len(files) > 0 {
			t.Errorf("it stored %v", files)
		}
	})
}

func TestForget(t *testing.T) {
	forEachKind(t, func(t *testing.T, path string) {
		dir, a, b := t.TempDir(), about("apples"), about("bees")
		a.Conversation, b.Conversation = "a", "b"
		m := open(t, path, bigmoe.Options{StateDir: dir})
		generate(t, m, b)
		generate(t, m, a)
		must(t, m.Forget(t.Context(), "a"))
		must(t, m.Close())
		m = open(t, path, bigmoe.Options{StateDir: dir})
		if kept, gone := generate(t, m, b).CachedTokens, generate(t, m, a).CachedTokens; kept < 500 || gone > 10 {
			t.Errorf("reused %d tokens of the one that was kept, and %d of the other", kept, gone)
		}
		secret := about("secrets")
		secret.Conversation, secret.NoReuse = "c", true
		generate(t, m, secret)
		must(t, m.Forget(t.Context(), "c"))
		if secret.NoReuse = false; generate(t, m, secret).CachedTokens > 10 {
			t.Error("one that was never stored stayed in memory")
		}
		must(t, m.Forget(t.Context(), ""))
		if must(t, m.Close()); stored(dir) != 0 {
			t.Errorf("%d bytes are left", stored(dir))
		}
	})
}

func TestOneShotRunsShareADocument(t *testing.T) {
	forEachKind(t, func(t *testing.T, path string) {
		dir := t.TempDir()
		for i, question := range []string{"Why?", "How so?", "And who was there at the time?"} {
			r := ask(strings.Repeat("A long text. ", 150) + question)
			m := open(t, path, bigmoe.Options{StateDir: dir, Only: &r})
			if got := generate(t, m, r); i > 0 && got.PromptTokens-got.CachedTokens > 300 {
				t.Errorf("%q reused %d of %d tokens", question, got.CachedTokens, got.PromptTokens)
			}
			must(t, m.Close())
		}
	})
}

func TestALongPromptNeedsNoOption(t *testing.T) {
	m := open(t, write(t, synth.Spec{}), bigmoe.Options{})
	if got := generate(t, m, briefed(5000, "Why?")); got.PromptTokens < 5000 || got.Finish != bigmoe.FinishMaxTokens {
		t.Errorf("%s after %d tokens", got.Finish, got.PromptTokens)
	}
}

// takeTurns holds three conversations with one system prompt, and a side request after each turn.
// It returns their next requests, and the tokens of those side requests that are long enough to store.
func takeTurns(t *testing.T, m *bigmoe.Model, rounds int) (conversations []bigmoe.Request, aside int) {
	known := make([]int, 3)
	for i := range known {
		conversations = append(conversations, briefed(600, fmt.Sprint(i, strings.Repeat(" Begin.", 40))))
	}
	for round := range rounds {
		for i, r := range conversations {
			got := generate(t, m, r)
			if got.CachedTokens < known[i]-16 { // the reply's opening is computed again
				t.Errorf("round %d of conversation %d reused %d of %d known tokens", round, i, got.CachedTokens, known[i])
			}
			known[i] = got.PromptTokens
			next := bigmoe.Message{Role: "user", Content: fmt.Sprint(round, strings.Repeat(" Go on.", 20))}
			conversations[i].Messages = append(slices.Clone(r.Messages), got.Message, next)
			if got = generate(t, m, ask(fmt.Sprint(round, i, strings.Repeat(" Name it.", 30*(round%2))))); round%2 == 1 {
				aside += got.PromptTokens + len(got.Tokens)
			}
		}
	}
	return conversations, aside
}
