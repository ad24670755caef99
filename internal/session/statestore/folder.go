package statestore

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bigmoe/bigmoe/internal/sys/flash"
	"github.com/bigmoe/bigmoe/internal/sys/paths"
)

const (
	namePrefix                   = "prompt-"
	entrySuffix, partialSuffix   = ".entry", ".partial"
	stateSuffixV1, indexSuffixV1 = ".state", ".index"

	// migrated stands for the conversation of what came from version 1, which did not note it.
	migrated = "version 1"
)

// ourName matches the files that a store makes, but for an index, which goes with its state. No other is read or removed.
var ourName = regexp.MustCompile(`^prompt-([A-Z2-7]{26}\.entry|\d+\.(partial|state))$`)

// A Folder holds the entries of any number of models. It need not exist.
type Folder string

// FolderAt returns the folder at dir, or for "" the one in the user's cache.
func FolderAt(dir string) (f Folder, err error) {
	if dir == "" {
		dir, err = paths.InCache("states")
	}
	return Folder(dir), err
}

// InFolder calls use with FolderAt(dir). Where there can be no such folder nothing was stored, and it does nothing.
func InFolder(dir string, use func(Folder) error) error {
	folder, err := FolderAt(dir)
	if err != nil {
		return nil
	}
	return use(folder)
}

// list returns every entry, linked to its parent. Files never change, so an entry in known is not read again.
func (f Folder) list(known map[string]*Entry, found func(e *Entry, stored time.Time)) map[string]*Entry {
	entries := map[string]*Entry{}
	files, _ := os.ReadDir(string(f))
	for _, file := range files {
		name := file.Name()
		if !ourName.MatchString(name) {
			continue
		}
		info, err := file.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		e := known[name]
		if e == nil || e.version == 0 {
			e = &Entry{path: filepath.Join(string(f), name)}
			if stored := e.describe(); found != nil {
				found(e, stored)
			}
		}
		e.size, e.used, e.parent, e.children = info.Size(), info.ModTime(), nil, nil
		entries[name] = e
	}
	for _, e := range entries {
		if p := entries[e.Parent]; p != nil && p.From < e.From && e.From <= p.End() {
			e.parent, p.children = p, append(p.children, e)
		}
	}
	return entries
}

func (e *Entry) describe() (storedV1 time.Time) {
	if strings.HasSuffix(e.path, stateSuffixV1) {
		return e.readIndexV1()
	}
	if file, err := os.Open(e.path); err == nil {
		defer file.Close()
		if e.header, e.data = decodeHeader(file); e.data > 0 && strings.HasSuffix(e.path, entrySuffix) {
			e.version = 2
		}
	}
	return storedV1
}

// Size returns the bytes that the entries take.
func (f Folder) Size() int64 { return total(f.list(nil, nil)) }

func total(entries map[string]*Entry) (bytes int64) {
	for _, e := range entries {
		bytes += e.size
	}
	return bytes
}

// Forget deletes what a conversation stored and whatever may have been its, or for "" every entry.
func (f Folder) Forget(conversation string) error {
	return f.remove(func(e *Entry) bool {
		return conversation == "" || e.Conversation == tag(conversation) || e.Conversation == migrated || e.version == 1
	})
}

// ForgetModel deletes what was stored for the model whose first file is at path, and whatever may have been.
// Call it while that file is still there.
func (f Folder) ForgetModel(path string) error {
	stamp, err := flash.Stat(path)
	if err != nil {
		return nil // nothing can have been stored for a model that is not whole
	}
	real := stamp.RealPath()
	return f.remove(func(e *Entry) bool { return e.Model == real || e.version == 1 })
}

// remove deletes the entries that match, those that build on them, and any that cannot say whose they are.
func (f Folder) remove(matches func(*Entry) bool) (err error) {
	for _, e := range f.list(nil, nil) {
		for ancestor := e; ancestor != nil; ancestor = ancestor.parent {
			if ancestor.version == 0 || matches(ancestor) {
				err = errors.Join(err, e.Remove())
				break
			}
		}
	}
	return err
}

// tag keeps a conversation's name, which a client chose, out of the files.
func tag(conversation string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(conversation)))
}

// leastNeeded returns the entries that must go for that many bytes to be freed: the least recently used
// first, but none before those that build on it, and never keep or what it builds on.
func leastNeeded(entries map[string]*Entry, bytes int64, keep *Entry) (old []*Entry, freed int64) {
	needed, kept := map[*Entry]time.Time{}, map[*Entry]bool{}
	for ; keep != nil; keep = keep.parent {
		kept[keep] = true
	}
	all := slices.SortedFunc(maps.Values(entries), func(a, b *Entry) int { return b.From - a.From }) // children first
	for _, e := range all {
		if needed[e].Before(e.used) {
			needed[e] = e.used
		}
		if e.parent != nil && needed[e.parent].Before(needed[e]) {
			needed[e.parent] = needed[e]
		}
	}
	for _, e := range slices.Backward(all) {
		if e.Parent != "" && (e.parent == nil || needed[e.parent].IsZero()) { // its beginning is gone
			needed[e] = time.Time{}
		}
	}
	slices.SortStableFunc(all, func(a, b *Entry) int { return needed[a].Compare(needed[b]) })
	for _, e := range all {
		if freed < bytes && !kept[e] {
			old, freed = append(old, e), freed+e.size
		}
	}
	return old, freed
}
