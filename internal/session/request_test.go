package session

import (
	"testing"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
)

func TestTheOnlyRequestIsTokenisedOnceUnlessItChanges(t *testing.T) {
	r := base.Request{Messages: []base.Message{{Role: "user", Content: "Hello"}}}
	s, err := Open(t.Context(), synthtest.Model(t, synth.Spec{Layers: 2}), Config{Only: &r})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	reused := func() bool {
		p := &s.loaded.prompts
		built, err := p.build(t.Context(), r, base.Plan{Context: 256}, 256)
		if err != nil {
			t.Fatal(err)
		}
		return &built.Tokens[0] == &p.only.Tokens[0]
	}
	if r.MaxTokens = 5; !reused() {
		t.Error("the prompt was made again")
	}
	if r.Messages[0].Content = "Goodbye"; reused() {
		t.Error("a changed request got the old prompt")
	}
}
