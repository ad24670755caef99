package statestore

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

const stateSize = 10_000

func put(t *testing.T, s *Store, token int32) {
	t.Helper()
	err := s.Put([]int32{token}, stateSize, func(path string) error { return os.WriteFile(path, make([]byte, stateSize), 0o666) })
	if err != nil {
		t.Fatal(err)
	}
}

func held(s *Store) (tokens []int32) {
	for _, e := range s.Entries() {
		tokens = append(tokens, e.Tokens...)
	}
	slices.Sort(tokens)
	return tokens
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCapDropsTheLeastRecentlyUsedAndNothingOfTheUsers(t *testing.T) {
	s := &Store{Dir: t.TempDir(), Key: "a", Limit: 3.5 * stateSize}
	mine := filepath.Join(s.Dir, "2024.state")
	must(t, os.WriteFile(mine, make([]byte, 9*stateSize), 0o600))
	for token := range int32(3) {
		put(t, s, token)
	}
	for _, e := range s.Entries() {
		must(t, os.Chtimes(e.stem+stateSuffix, time.Time{}, time.Unix(int64(1+e.Tokens[0]), 0)))
		if e.Tokens[0] == 0 {
			_, err := e.Open()
			must(t, err)
		}
	}
	other := &Store{Dir: s.Dir, Key: "b", Limit: s.Limit}
	if put(t, other, 7); !slices.Equal(held(s), []int32{0, 2}) || !slices.Equal(held(other), []int32{7}) {
		t.Errorf("the keys hold %v and %v", held(s), held(other))
	}
	if err := s.Put([]int32{9}, s.Limit, nil); !errors.Is(err, ErrTooLarge) || len(held(s)) != 2 {
		t.Errorf("too large a state: %v, leaving %v", err, held(s))
	}
	_, err := os.Stat(mine)
	must(t, err)
}

func TestPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("has no mode bits")
	}
	s := &Store{Dir: filepath.Join(t.TempDir(), "states"), Limit: 1 << 20}
	put(t, s, 1)
	stem := s.Entries()[0].stem
	for _, path := range []string{s.Dir, stem + stateSuffix, stem + indexSuffix} {
		info, err := os.Stat(path)
		if must(t, err); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestBadEntriesAreNotOffered(t *testing.T) {
	for name, c := range map[string]struct {
		suffix string
		change func([]byte) []byte
	}{
		"flipped bit":   {stateSuffix, func(b []byte) []byte { b[500] ^= 1; return b }},
		"short state":   {stateSuffix, func(b []byte) []byte { return b[:500] }},
		"short index":   {indexSuffix, func(b []byte) []byte { return b[:len(b)-1] }},
		"later version": {indexSuffix, func(b []byte) []byte { return bytes.Replace(b, []byte(`"version":2`), []byte(`"version":3`), 1) }},
	} {
		s := &Store{Dir: t.TempDir(), Limit: 1 << 20}
		put(t, s, 1)
		path := s.Entries()[0].stem + c.suffix
		data, err := os.ReadFile(path)
		must(t, errors.Join(err, os.WriteFile(path, c.change(data), 0o600)))
		for _, e := range s.Entries() {
			if _, err := e.Open(); err == nil {
				t.Errorf("%s: opened", name)
			}
		}
		if len(s.Entries()) > 0 {
			t.Errorf("%s: still listed", name)
		}
	}
}

func TestFailedWriteLeavesNothingAndCostsNothing(t *testing.T) {
	s, full := &Store{Dir: t.TempDir(), Limit: 1.5 * stateSize}, errors.New("disk full")
	put(t, s, 1)
	err := s.Put([]int32{2}, stateSize, func(string) error { return full })
	if files, _ := os.ReadDir(s.Dir); !errors.Is(err, full) || len(files) != 2 || !slices.Equal(held(s), []int32{1}) {
		t.Errorf("%v, leaving %v", err, files)
	}
}

func FuzzIndex(f *testing.F) {
	f.Add([]byte(`{"version":1,"key":"k","tokens":[1,2,3],"crc32c":7}`))
	f.Add([]byte(`{"version":1,"key":"k","tokens":[],"stem":"../x"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		e, ok := parseIndex(data)
		if !ok {
			return
		}
		written, _ := json.Marshal(e)
		if again, ok := parseIndex(written); !ok || e.stem != "" || len(e.Tokens) == 0 || !slices.Equal(again.Tokens, e.Tokens) || again.Checksum != e.Checksum {
			t.Fatalf("%+v came back as %+v", e, again)
		}
	})
}

func TestOnAFullDiskOnlyWhatTheLimitWouldDropMakesRoom(t *testing.T) {
	s := &Store{Dir: t.TempDir(), Limit: 9 * stateSize}
	put(t, s, 1)
	put(t, s, 2)
	defer func() { freeSpace = machine.FreeSpace }()
	freeSpace = func(string) (int64, error) { return stateSize / 2, nil }
	if err := s.Put([]int32{3}, stateSize, nil); err == nil || len(held(s)) != 2 {
		t.Errorf("under the limit: %v, leaving %v", err, held(s))
	}
	s.Limit = 2.5 * stateSize
	if put(t, s, 3); len(held(s)) != 2 || held(s)[1] != 3 {
		t.Errorf("at the limit it holds %v", held(s))
	}
}
