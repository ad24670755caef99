// Package statestore keeps computed prefixes on disk, so that they survive a restart or another conversation.
//
// Entries form a tree. Each holds the rows of some tokens, and names the entry that leads to the
// tokens before them, so a token's rows are written once. A checkpoint is an entry of its own.
// Files never change, and several processes may share a folder; at worst one computes a prefix again.
package statestore

import (
	"bytes"
	"cmp"
	"compress/flate"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bigmoe/bigmoe/internal/chat/prompt"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

const (
	largestDefault = 64 << 30
	leftFree       = 1 << 30 // of the disk, for everything else
	worthSharing   = 64      // tokens; fewer would tie unrelated conversations together for little
)

// A Store is one model's view of a folder. One goroutine uses it at a time.
type Store struct {
	Folder Folder
	Key    string // names the model and every setting that a state depends on
	Model  string // the real path of its first file
	Limit  int64  // on the whole folder, other keys included; 0 is a share of the disk
	// OwnsV1 reports whether a state that version 1 stored under that key is right for this one. It may be nil.
	OwnsV1 func(key string, stored time.Time) bool

	entries map[string]*Entry
}

func (s *Store) refresh() {
	s.entries = s.Folder.list(s.entries, func(e *Entry, stored time.Time) {
		if e.version == 1 && s.OwnsV1 != nil && s.OwnsV1(e.Key, stored) {
			e.Key = s.Key
		}
	})
}

// A Path is what the store has of one sequence of tokens.
type Path struct {
	tokens  []int32
	matched map[*Entry]int // the position up to which each entry's tokens are these

	Checkpoints []*Entry // that have their rows, the furthest first
	V1          []*Entry // whole states of version 1, of any tokens
}

// Find looks tokens up. It passes over states that are longer than a context can hold.
func (s *Store) Find(tokens []int32, context int) Path {
	s.refresh()
	p := Path{tokens: tokens, matched: map[*Entry]int{}}
	var follow func(e *Entry)
	follow = func(e *Entry) {
		n := e.From + prompt.Shared(e.Tokens, tokens[e.From:])
		if n == e.From {
			return
		}
		p.matched[e] = n
		for _, child := range e.children {
			if child.From <= n && child.End() <= context {
				follow(child)
			}
		}
	}
	for _, e := range s.entries {
		switch {
		case e.Key != s.Key || e.version == 0 || e.End() > context:
		case e.version == 1:
			p.V1 = append(p.V1, e)
		case e.Digest != "":
			p.Checkpoints = append(p.Checkpoints, e)
		case e.From == 0:
			follow(e)
		}
	}
	p.Checkpoints = slices.DeleteFunc(p.Checkpoints, func(e *Entry) bool { return p.Covering(e.From) == nil || e.Digest != digest(tokens[:e.From]) })
	slices.SortFunc(p.Checkpoints, func(a, b *Entry) int { return b.From - a.From })
	return p
}

func digest(tokens []int32) string {
	sum := sha256.New()
	_ = binary.Write(sum, binary.LittleEndian, tokens) // a hash cannot fail
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Covering returns the shortest entry whose rows, with those that it builds on, cover the first n tokens, or nil.
func (p Path) Covering(n int) (best *Entry) {
	for e, matched := range p.matched {
		if e.From < n && n <= matched && (best == nil || e.End() < best.End()) {
			best = e
		}
	}
	return best
}

// Longest returns how many tokens have rows. Where they leave an entry before its end, cut rounds that down.
func (p Path) Longest(cut func(tokens []int32) int) (longest int) {
	for e, n := range p.matched {
		if n < e.End() {
			n = cut(p.tokens[:n])
		}
		longest = max(longest, n)
	}
	return longest
}

// An Owner says whose an entry is, for forgetting it.
type Owner struct {
	Conversation string
	Migrated     bool // from version 1, which does not say
}

func (s *Store) headerFor(owner Owner) header {
	h := header{Key: s.Key, Model: s.Model, Conversation: tag(owner.Conversation)}
	if owner.Migrated {
		h.Conversation = migrated
	}
	return h
}

// PutRows stores the rows of the path's tokens, but for the first from, which it has.
func (s *Store) PutRows(p Path, from int, rows llama.Rows, owner Owner) error {
	h, parent := s.headerFor(owner), p.Covering(from)
	if from < worthSharing || parent == nil || !parent.ByToken || !rows.ByToken {
		from, parent = 0, nil
	} else {
		h.Parent = filepath.Base(parent.path)
	}
	var frame bytes.Buffer
	packer, _ := flate.NewWriter(&frame, flate.BestSpeed)
	_, _ = packer.Write(rows.Frame) // a buffer cannot fail
	_ = packer.Close()
	h.From, h.Tokens, h.ByToken, h.Frame = from, p.tokens[from:], rows.ByToken, frame.Len()
	data := [][]byte{frame.Bytes()}
	for _, part := range rows.Parts {
		data = append(data, part[len(part)/len(p.tokens)*from:])
	}
	if err := s.put(h, data, parent); err != nil {
		return err
	}
	for e, n := range p.matched {
		if !e.ByToken && n == e.End() { // the new entry can do all that this one could
			_ = e.Remove()
		}
	}
	return nil
}

// PutCheckpoint stores a checkpoint of the path's tokens. Of this conversation's earlier ones it keeps
// the latest, since a side request may have gone on from there in place of the conversation itself.
func (s *Store) PutCheckpoint(p Path, state []byte, shared bool, owner Owner) error {
	h := s.headerFor(owner)
	h.From, h.Digest, h.Shared = len(p.tokens), digest(p.tokens), shared
	if err := s.put(h, [][]byte{state}, p.Covering(h.From)); err != nil {
		return err
	}
	for i, e := range p.Checkpoints {
		if i > 0 && !e.Shared {
			_ = e.Remove()
		}
	}
	return nil
}

// ErrTooLarge reports a state that would not fit in the store with what it builds on.
var ErrTooLarge = errors.New("the state is larger than the store")

var freeSpace = machine.FreeSpace // tests stand in for it

// put writes an entry that needs keep. Others make room only once it is there, so a write
// that fails costs none, unless the disk is so full that they must go first.
func (s *Store) put(h header, data [][]byte, keep *Entry) error {
	var size int64
	for _, part := range data {
		h.Checksum, size = crc32.Update(h.Checksum, castagnoli, part), size+int64(len(part))
	}
	head := encodeHeader(h)
	size += int64(len(head))
	free, err := freeSpace(string(s.Folder))
	if err != nil {
		return err
	}
	used := total(s.entries)
	// A disk that others fill does not shrink the default.
	excess := used + size - cmp.Or(s.Limit, max(used, min(largestDefault, (free+used)/4, free+used-leftFree)))
	old, freed := leastNeeded(s.entries, excess, keep)
	if freed < excess && s.Limit != 0 {
		return ErrTooLarge
	}
	removeOld := func() {
		for _, e := range old {
			_ = e.Remove()
		}
	}
	if tight := free-size < leftFree; freed < excess || tight && freed < size && free+freed-size < leftFree {
		return fmt.Errorf("the disk of %s is too full", s.Folder)
	} else if tight {
		removeOld()
	}
	if err := os.MkdirAll(string(s.Folder), 0o700); err != nil {
		return err
	}
	if err := s.Folder.write(head, data); err != nil {
		return err
	}
	removeOld()
	return nil
}
