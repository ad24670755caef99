// Package statestore keeps computed prefixes on disk, so that they survive a restart.
//
// An entry is two files: prompt-N.state, which llama.cpp writes and trusts, and
// prompt-N.index, which says what it holds and is written last. Several processes
// may share a folder; at worst one of them computes a prefix again.
package statestore

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

const (
	formatVersion = 2
	namePrefix    = "prompt-"
	stateSuffix   = ".state"
	indexSuffix   = ".index"
	maxIndex      = 64 << 20 // room for millions of tokens
)

// A Store is a folder of states, of which it sees those made under its key.
type Store struct {
	Dir   string
	Key   string // names the model and every setting that a state depends on
	Limit int64  // on the whole folder, other keys included

	// KeyV1 is the key of version 1, which knew a model only by its size and date. Such
	// an entry is used if UntouchedSince says that the model is older than it.
	KeyV1          string
	UntouchedSince func(time.Time) bool
}

// An Entry is one stored prefix.
type Entry struct {
	Version  int     `json:"version"`
	Key      string  `json:"key"`
	Tokens   []int32 `json:"tokens"`
	Checksum uint32  `json:"crc32c"`

	stem string
}

// Entries lists the store's prefixes, passing over any that it cannot read or that are not its own.
func (s *Store) Entries() []Entry {
	var entries []Entry
	files, _ := os.ReadDir(s.Dir)
	for _, file := range files {
		info, err := file.Info()
		if err != nil || !ours(info, indexSuffix) || info.Size() > maxIndex {
			continue
		}
		stem := filepath.Join(s.Dir, strings.TrimSuffix(file.Name(), indexSuffix))
		data, _ := os.ReadFile(stem + indexSuffix)
		if e, ok := parseIndex(data); ok && s.owns(e, info.ModTime()) {
			e.stem = stem
			entries = append(entries, e)
		}
	}
	return entries
}

func parseIndex(data []byte) (e Entry, ok bool) {
	ok = json.Unmarshal(data, &e) == nil && len(e.Tokens) > 0
	return e, ok
}

func (s *Store) owns(e Entry, stored time.Time) bool {
	if e.Version == 1 {
		return s.KeyV1 != "" && e.Key == s.KeyV1 && s.UntouchedSince(stored)
	}
	return e.Version == formatVersion && e.Key == s.Key
}

// ours reports whether Put could have made a file. No other is read or removed.
func ours(file os.FileInfo, suffix string) bool {
	number, named := strings.CutPrefix(file.Name(), namePrefix)
	return named && file.Mode().IsRegular() && number != suffix && strings.TrimLeft(number, "0123456789") == suffix
}

// Open checks an entry and returns the path of its state. A damaged entry is removed.
func (e Entry) Open() (string, error) {
	sum, err := checksum(e.stem + stateSuffix)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // it may open another time
		return "", err
	} else if err != nil || sum != e.Checksum {
		e.Remove()
		return "", fmt.Errorf("%s is damaged", e.stem+stateSuffix)
	}
	_ = os.Chtimes(e.stem+stateSuffix, time.Time{}, time.Now()) // the least recently used goes first
	return e.stem + stateSuffix, nil
}

// Remove deletes an entry.
func (e Entry) Remove() {
	os.Remove(e.stem + indexSuffix)
	os.Remove(e.stem + stateSuffix)
}

var freeSpace = machine.FreeSpace // tests stand in for it

// ErrTooLarge reports a state that would not fit in the store alone.
var ErrTooLarge = errors.New("the state is larger than the store")

// Put stores the state of tokens, which write puts in a file of about size bytes.
// Other entries make room only once it is there, so a write that fails costs none.
func (s *Store) Put(tokens []int32, size int64, write func(path string) error) (err error) {
	const bytesPerToken, slack = 16, 1024 // a token stands in both files
	if size += bytesPerToken*int64(len(tokens)) + slack; size > s.Limit {
		return ErrTooLarge
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	if free, err := freeSpace(s.Dir); err == nil && free < size {
		// Those that would go afterwards may go now, if that is enough.
		old, bytes := s.beyond(s.Limit-size, "")
		if free+bytes < size {
			return fmt.Errorf("the disk of %s is full", s.Dir)
		}
		remove(old)
	}
	file, err := os.CreateTemp(s.Dir, namePrefix+"*"+stateSuffix) // readable by the user alone
	if err != nil {
		return err
	}
	file.Close()
	e := Entry{Version: formatVersion, Key: s.Key, Tokens: tokens, stem: strings.TrimSuffix(file.Name(), stateSuffix)}
	defer func() {
		if err != nil {
			e.Remove()
		}
	}()
	if err := write(file.Name()); err != nil {
		return err
	}
	if e.Checksum, err = checksum(file.Name()); err != nil {
		return err
	}
	index, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if err := os.WriteFile(e.stem+indexSuffix, index, 0o600); err != nil {
		return err
	}
	old, _ := s.beyond(s.Limit, filepath.Base(file.Name()))
	remove(old)
	return nil
}

func remove(entries []Entry) {
	for _, e := range entries {
		e.Remove()
	}
}

// beyond returns the least recently used entries, whole or half-written, that do not fit in limit beside the newest.
func (s *Store) beyond(limit int64, newest string) (old []Entry, bytes int64) {
	var states []os.FileInfo
	files, _ := os.ReadDir(s.Dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil && ours(info, stateSuffix) {
			states = append(states, info)
		}
	}
	used := func(state os.FileInfo) int64 {
		if state.Name() == newest { // whatever the clock has done
			return math.MaxInt64
		}
		return state.ModTime().UnixNano()
	}
	slices.SortFunc(states, func(a, b os.FileInfo) int { return cmp.Compare(used(b), used(a)) })
	for _, state := range states {
		e := Entry{stem: filepath.Join(s.Dir, strings.TrimSuffix(state.Name(), stateSuffix))}
		size := state.Size()
		if index, err := os.Stat(e.stem + indexSuffix); err == nil {
			size += index.Size()
		}
		if limit -= size; limit < 0 {
			old, bytes = append(old, e), bytes+size
		}
	}
	return old, bytes
}

func checksum(path string) (uint32, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	_, err = io.Copy(sum, file)
	return sum.Sum32(), err
}
