package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/models/hub/hubtest"
	"github.com/bigmoe/bigmoe/internal/session/statestore"
)

var document = strings.Repeat("1 2 ", 300)

// inCache gives a program that needs no llama.cpp another folder as the user's cache.
func (c *child) inCache(dir string) *child {
	c.Env = append(c.Env, "BIGMOE_CACHE_DIR="+dir)
	return c
}

func TestOnePromptUsesTheStoreOnlyWithAFolder(t *testing.T) {
	for _, architecture := range []synth.Architecture{synth.Split, synth.Hybrid} {
		model, file := synthtest.Model(t, synth.Spec{Architecture: architecture, Layers: 4}), writeFile(t, "document.txt", document)
		reused := func(question string, flags ...string) (tokens int) {
			log := greedy(t, model, append(flags, "-f", file, question)...).exits(0).log.String()
			if match := regexp.MustCompile(`(\d+) reused`).FindStringSubmatch(log); match != nil {
				tokens, _ = strconv.Atoi(match[1])
			}
			return tokens
		}
		dir, unused := t.TempDir(), t.TempDir()
		if got := reused("Who?") + reused("Why?") + reused("Who?", "--state-dir", unused, "--no-state") + reused("Who?", "--state-dir", dir); got != 0 || statestore.Folder(unused).Size() != 0 {
			t.Errorf("%s: %d tokens were reused with no store", architecture, got)
		}
		if got := reused("Why?", "--state-dir", dir); got < len(document)*3/4 {
			t.Errorf("%s: only %d tokens were reused", architecture, got)
		}
	}
}

func TestCacheShowsAndEmptiesTheStore(t *testing.T) {
	cache, model := t.TempDir(), smallModel(t)
	states, other := filepath.Join(cache, "states"), filepath.Dir(writeFile(t, "notes.txt", "mine"))
	contains(t, program(t, "cache").inCache(cache).exits(0).out.String(), "0 B of", states)
	for dir, flags := range map[string][]string{states: nil, other: {"--state-dir", other}} {
		cacheCommand := func(args ...string) *child {
			return program(t, append(append([]string{"cache"}, args...), flags...)...).inCache(cache)
		}
		greedy(t, model, "--state-dir", dir, document).exits(0)
		cacheCommand("everything").exits(1, "everything")
		contains(t, cacheCommand().exits(0).out.String(), "iB of stored prompts in "+dir)
		cacheCommand("clear").exits(0, "iB.")
		contains(t, cacheCommand().exits(0).out.String(), "0 B of")
	}
	if left, err := os.ReadDir(other); err != nil || len(left) != 1 || left[0].Name() != "notes.txt" {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestRmDeletesTheModelsPrompts(t *testing.T) {
	hubtest.New(t).AddModel(t, "o/r", "m.gguf", synth.Spec{Layers: 2, Shards: 2})
	cache, other := t.TempDir(), statestore.Folder(t.TempDir())
	usual := statestore.Folder(filepath.Join(cache, "states"))
	greedy(t, smallModel(t), "--state-dir", string(usual), document).exits(0)
	kept := usual.Size()
	for _, folder := range []statestore.Folder{usual, other} {
		greedy(t, "o/r", "--state-dir", string(folder), document).exits(0)
	}
	if kept == 0 || usual.Size() == kept || other.Size() == 0 {
		t.Fatalf("stored %d, then %d and %d bytes", kept, usual.Size(), other.Size())
	}
	program(t, "rm", "o/r", "--state-dir", string(other)).inCache(cache).exits(0, "Removed")
	if usual.Size() != kept || other.Size() != 0 {
		t.Errorf("left %d and %d bytes, want %d and 0", usual.Size(), other.Size(), kept)
	}
}
