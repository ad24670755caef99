package statestore

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

const (
	rowSize, turn = 1000, 100
	turnSize      = 2 * rowSize * turn
	anyContext    = 1 << 20
)

// said returns a conversation with a turn for each of these tokens.
func said(turns ...int32) (tokens []int32) {
	for _, token := range turns {
		tokens = append(tokens, slices.Repeat([]int32{token}, turn)...)
	}
	return tokens
}

// rowsOf gives each token rows that depend on all before it.
func rowsOf(tokens []int32) llama.Rows {
	rows, sum := llama.Rows{Frame: []byte{byte(len(tokens))}, Parts: make([][]byte, 2), ByToken: true}, int32(0)
	for _, token := range tokens {
		sum = 3*sum + token
		for i := range rows.Parts {
			rows.Parts[i] = append(rows.Parts[i], bytes.Repeat([]byte{byte(sum) + byte(i)}, rowSize)...)
		}
	}
	return rows
}

func exact(tokens []int32) int { return len(tokens) }

func tryPut(s *Store, conversation string, tokens []int32) error {
	path := s.Find(tokens, anyContext)
	return s.PutRows(path, path.Longest(exact), rowsOf(tokens), Owner{Conversation: conversation})
}

func put(t *testing.T, s *Store, turns ...int32) {
	t.Helper()
	must(t, tryPut(s, "", said(turns...)))
}

// held returns how many of the turns can be read back. It panics at a wrong byte.
func held(s *Store, turns ...int32) int {
	path := s.Find(said(turns...), anyContext)
	n := path.Longest(exact)
	if n == 0 {
		return 0
	}
	e := path.Covering(n)
	want := rowsOf(e.AllTokens())
	got := rowsOf(make([]int32, e.End()))
	var err error
	if got.Frame, err = e.ReadFrame(); err != nil || e.ReadRows(got.Parts) != nil {
		return held(s, turns...) // what was damaged has been removed
	} else if !reflect.DeepEqual(got, want) {
		panic("the store gave other rows")
	}
	return n / turn
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T, limit int64) *Store {
	return &Store{Folder: Folder(filepath.Join(t.TempDir(), "states")), Key: "a", Limit: limit}
}

func files(s *Store) []string {
	names, _ := filepath.Glob(filepath.Join(string(s.Folder), "*"))
	return names
}

// age makes every entry an hour older.
func age(t *testing.T, s *Store) {
	for _, e := range s.Folder.list(nil, nil) {
		must(t, os.Chtimes(e.path, time.Time{}, e.used.Add(-time.Hour)))
	}
}

func TestPrefixesAreShared(t *testing.T) {
	s := newStore(t, 0)
	conversations := [][]int32{{1, 2, 3}, {1, 2, 3, 4}, {1, 5}, {1, 2, 6, 7}, {1, 2, 6, 8}}
	for _, turns := range conversations {
		put(t, s, turns...)
	}
	for _, turns := range conversations {
		if n := held(s, append(turns, 9)...); n != len(turns) {
			t.Errorf("%d turns of %v", n, turns)
		}
	}
	if size := s.Folder.Size(); size > 8.1*turnSize {
		t.Errorf("8 turns took %d bytes", size)
	}
	if n := s.Find(said(1, 2, 3, 4), 3*turn).Longest(exact); n != 3*turn {
		t.Errorf("a short context was offered %d tokens", n)
	}
}

func TestCapDropsTheLeastRecentlyUsedAndNothingOfTheUsers(t *testing.T) {
	s := newStore(t, 4.5*turnSize)
	for _, turns := range [][]int32{{1}, {2}, {3}, {1, 4}} {
		put(t, s, turns...)
		age(t, s)
	}
	mine := filepath.Join(string(s.Folder), "2024.state")
	must(t, os.WriteFile(mine, make([]byte, 9*turnSize), 0o600))
	held(s, 2)
	other := &Store{Folder: s.Folder, Key: "b", Limit: s.Limit}
	put(t, other, 7)
	if got := []int{held(s, 1, 4), held(s, 2), held(s, 3), held(s, 7), held(other, 7)}; !slices.Equal(got, []int{2, 1, 0, 0, 1}) {
		t.Errorf("it holds %v turns", got)
	}
	if err := tryPut(s, "", said(1, 4, 5, 6, 7)); !errors.Is(err, ErrTooLarge) || held(s, 2) != 1 {
		t.Errorf("too large a state: %v", err)
	}
	_, err := os.Stat(mine)
	must(t, err)
}

func TestCheckpointsOfEarlierTurnsGo(t *testing.T) {
	s, turns := newStore(t, 0), []int32{1, 2, 3, 4, 5}
	put(t, s, turns...)
	for n := range turns {
		must(t, s.PutCheckpoint(s.Find(said(turns[:n+1]...), anyContext), []byte{byte(n)}, n == 0, Owner{}))
	}
	var kept []byte
	for _, e := range s.Find(said(turns...), anyContext).Checkpoints {
		state := make([]byte, e.CheckpointSize())
		must(t, e.ReadCheckpoint(state))
		kept = append(kept, state...)
	}
	if others := s.Find(said(1, 9, 3, 4, 5), anyContext).Checkpoints; !slices.Equal(kept, []byte{4, 3, 0}) || len(others) != 1 {
		t.Errorf("it kept those of turns %v, and offers %d to another conversation", kept, len(others))
	}
}

func TestForgettingTakesWhatBuildsOnIt(t *testing.T) {
	s := newStore(t, 0)
	must(t, errors.Join(tryPut(s, "a", said(1, 2)), tryPut(s, "b", said(1, 3)), tryPut(s, "c", said(4))))
	if must(t, s.Folder.Forget("a")); len(files(s)) != 1 || held(s, 4) != 1 {
		t.Errorf("it left %v", files(s))
	}
}

func TestPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("has no mode bits")
	}
	s := newStore(t, 0)
	put(t, s, 1)
	for _, path := range []string{string(s.Folder), files(s)[0]} {
		info, err := os.Stat(path)
		if must(t, err); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

// A machine that stops may leave a file with any of its bytes.
func TestDamageCostsOnlyTheEntryAndWhatBuildsOnIt(t *testing.T) {
	s := newStore(t, 0)
	put(t, s, 1)
	first := files(s)[0]
	for at := 0; at < turnSize; at += 1 + at/8 {
		for name, damage := range map[string]func([]byte) []byte{
			"cut":     func(b []byte) []byte { return b[:at] },
			"flipped": func(b []byte) []byte { b[at] ^= 1; return b },
			"zeroed":  func(b []byte) []byte { clear(b[at:]); return b },
		} {
			others := func() []string { return slices.DeleteFunc(files(s), func(path string) bool { return path == first }) }
			put(t, s, 1, 2)
			second := others()[0]
			put(t, s, 1, 2, 3)
			data, err := os.ReadFile(second)
			must(t, errors.Join(err, os.WriteFile(second, damage(data), 0o600)))
			if n := held(&Store{Folder: s.Folder, Key: s.Key}, 1, 2, 3); n != 1 {
				t.Fatalf("%s at %d: it holds %d turns", name, at, n)
			}
			for _, path := range others() {
				must(t, os.Remove(path))
			}
		}
	}
}

func TestTheDefaultLimitIsAShareOfTheDiskAndNeverFillsIt(t *testing.T) {
	s, disk := newStore(t, 0), int64(leftFree+3.5*turnSize)
	defer func() { freeSpace = machine.FreeSpace }()
	freeSpace = func(string) (int64, error) { return disk - s.Folder.Size(), nil }
	for token := range int32(6) {
		age(t, s)
		if put(t, s, token); disk-s.Folder.Size() < leftFree || held(s, token) != 1 {
			t.Fatalf("turn %d: it takes %d bytes", token, s.Folder.Size())
		}
	}
	disk = leftFree / 2 // something else has filled it
	if err := tryPut(s, "", said(7, 8, 9, 10)); err == nil || len(files(s)) != 3 {
		t.Errorf("on a full disk: %v, leaving %v", err, files(s))
	}
}

func FuzzHeader(f *testing.F) {
	f.Add(encodeHeader(header{Key: "k", Tokens: []int32{1, 2, 3}, Checksum: 7}))
	f.Add(encodeHeader(header{From: 3, Digest: "d", Parent: "../x"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, size := decodeHeader(bytes.NewReader(data))
		if size == 0 {
			return
		}
		if again, _ := decodeHeader(bytes.NewReader(encodeHeader(h))); size > int64(len(data)) || !slices.Equal(again.Tokens, h.Tokens) || again.From != h.From || h.From < 0 {
			t.Fatalf("%+v came back as %+v", h, again)
		}
	})
}
