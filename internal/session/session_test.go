package session

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llamatest"
	"github.com/bigmoe/bigmoe/internal/plan"
	"github.com/bigmoe/bigmoe/internal/statestore"
	"github.com/bigmoe/bigmoe/internal/synth"
	"github.com/bigmoe/bigmoe/internal/synth/synthtest"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

func forEachKind(t *testing.T, test func(t *testing.T, path string)) {
	for _, architecture := range []synth.Architecture{synth.Split, synth.Hybrid, synth.GPTOSS} {
		t.Run(string(architecture), func(t *testing.T) {
			test(t, synthtest.Model(t, synth.Spec{Architecture: architecture, Layers: 3, Experts: 4, Used: 2}))
		})
	}
}

// open returns a new session, with a store in dir unless that is "".
func open(t *testing.T, path, dir string) *Session {
	t.Helper()
	return openWith(t, path, dir, engine.Config{Request: plan.Request{Threads: 1, Context: 2048, Batch: 128, Checkpoints: Checkpoints}})
}

func openWith(t *testing.T, path, dir string, config engine.Config) *Session {
	t.Helper()
	e, err := engine.Inspect(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	if err := e.Prepare(config); err != nil {
		t.Fatal(err)
	}
	if err := e.Load(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	var store *statestore.Store
	if dir != "" {
		store = &statestore.Store{Dir: dir, Key: "key", Limit: 1 << 30}
	}
	return New(e, Checkpoints, store, func(notice string) { t.Error(notice) })
}

func randomTokens(seed uint64, n int) []llama.Token {
	r, tokens := rand.New(rand.NewPCG(seed, 0)), make([]llama.Token, n)
	for i := range tokens {
		tokens[i] = 5 + r.Int32N(100)
	}
	return tokens
}

// compute runs a prompt and a fixed reply. It returns the tokens reused and the bits of the logits that would be sampled.
func compute(t *testing.T, s *Session, tokens []llama.Token, marks Marks) (reused int, bits []uint32) {
	t.Helper()
	s.Resume(tokens, marks)
	for reused = s.Len(); s.Len() < len(tokens); {
		next := tokens
		if !s.NeedsMarks() && s.Len() < marks.System { // so that it too ends a batch there
			next = tokens[:marks.System]
		}
		if _, err := s.Prefill(t.Context(), next, marks); err != nil {
			t.Fatal(err)
		}
	}
	for _, token := range randomTokens(99, 6) {
		for _, logit := range s.engine.Context.Logits(-1) {
			bits = append(bits, math.Float32bits(logit))
		}
		if _, err := s.Append(t.Context(), token); err != nil {
			t.Fatal(err)
		}
	}
	s.EndTurn()
	return reused, bits
}

// Batches end where checkpoints are, so that what follows a restored state is
// computed exactly as it was the first time. The lengths wrap a window's ring to different places.
func TestRestoredStateGivesTheSameBits(t *testing.T) {
	forEachKind(t, func(t *testing.T, path string) {
		for _, length := range []int{256, 301, 523, 700} {
			dir, system := t.TempDir(), randomTokens(uint64(length), length)
			first, other := slices.Concat(system, []llama.Token{3}, randomTokens(1, 70)), slices.Concat(system, []llama.Token{4}, randomTokens(2, 200))
			marks := func(tokens []llama.Token) Marks { return Marks{System: length, Turn: len(tokens) - 5} }
			s := open(t, path, dir)
			_, want := compute(t, s, first, marks(first))
			s.store = nil

			reused, wantOther := compute(t, s, other, marks(other))
			if reused != length || slices.Equal(wantOther, want) {
				t.Fatalf("another question reused %d of %d tokens, or gave the same logits", reused, length)
			}
			if reused, got := compute(t, s, first, marks(first)); reused != length || !slices.Equal(got, want) {
				t.Errorf("%d tokens: from memory, reused %d; same bits: %t", length, reused, slices.Equal(got, want))
			}
			if reused, got := compute(t, open(t, path, dir), other, marks(other)); reused != length || !slices.Equal(got, wantOther) {
				t.Errorf("%d tokens: from disk, reused %d; same bits: %t", length, reused, slices.Equal(got, wantOther))
			}
		}
	})
}

func TestStoppedBatchLeavesNoTrace(t *testing.T) {
	forEachKind(t, func(t *testing.T, path string) {
		tokens, marks := randomTokens(1, 700), Marks{Turn: 699}
		_, want := compute(t, open(t, path, ""), tokens, marks)

		s, stops := open(t, path, ""), 0
		for s.Resume(tokens, marks); s.Len() < 600; {
			step, err := s.Prefill(t.Context(), tokens, marks)
			if err != nil {
				t.Fatal(err)
			}
			done := s.Len()
			ctx, cancel := context.WithTimeout(t.Context(), min(step.Wall/4, 2*time.Millisecond))
			_, err = s.Prefill(ctx, tokens[:min(699, done+128)], marks)
			if cancel(); errors.Is(err, context.DeadlineExceeded) {
				if stops++; s.Len() != done {
					t.Fatalf("a stopped batch left %d of %d tokens", s.Len(), done)
				}
			} else if err != nil {
				t.Fatal(err)
			} else {
				t.Skip("a batch ended before it could be stopped")
			}
		}
		if reused, got := compute(t, s, tokens, marks); reused < 600 || !slices.Equal(got, want) {
			t.Errorf("after %d stops: reused %d; same bits: %t", stops, reused, slices.Equal(got, want))
		}
	})
}

// A template that drops reasoning makes the next turn differ from the reply's first token on.
func TestParkedConversationResumesAtItsLastTurn(t *testing.T) {
	forEachKind(t, func(t *testing.T, path string) {
		dir, tokens := t.TempDir(), randomTokens(1, 1500)
		s := open(t, path, dir)
		compute(t, s, tokens[:1405], Marks{System: 1130, Turn: 1400}) // too small a share is new for it to be stored on the way
		s.Park()
		if reused, _ := compute(t, open(t, path, dir), tokens, Marks{System: 1130, Turn: 1495}); reused < 1400 {
			t.Errorf("reused %d tokens", reused)
		}
	})
}
