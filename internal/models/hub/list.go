package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Model is a GGUF model in the cache, whole or not, whoever downloaded it.
type Model struct {
	// ID stays the same for as long as the repository, commit and file do.
	ID   string `json:"id"`
	Name string `json:"name"` // to show
	// Source is a name by which it can be pulled or resumed. It is empty if the cache does not say.
	Source string `json:"-"`
	Repo   string `json:"repo"`
	Commit string `json:"commit"`
	File   string `json:"file"` // the first shard, within the repository
	// Path is what to open. It is set only if Complete, and never leads out of the cache.
	Path     string `json:"-"`
	Complete bool   `json:"complete"`
	// Bytes are on the disk, of Total, which is 0 for another tool's unfinished download.
	Bytes    int64     `json:"bytes"`
	Total    int64     `json:"total"`
	Modified time.Time `json:"modified"`

	refs  []string // that point to Commit
	links []string // its entries in the snapshot, within the repository's folder
	blobs []string
}

func modelID(repo, commit, file string) string { return digest(repo, commit, file)[:12] }

// List returns every model in the cache, by name and then the newest first. It reads no weights.
func (h *Hub) List() ([]Model, error) {
	entries, err := os.ReadDir(h.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var models []Model
	for _, entry := range entries {
		if name, ok := strings.CutPrefix(entry.Name(), "models--"); ok && entry.IsDir() {
			models = append(models, h.listFolder(strings.ReplaceAll(name, "--", "/"))...)
		}
	}
	slices.SortFunc(models, func(a, b Model) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)), b.Modified.Compare(a.Modified), cmp.Compare(a.ID, b.ID))
	})
	return models, nil
}

func (h *Hub) listFolder(repo string) []Model {
	links, _ := h.snapshotEntries(repo) // what cannot be read is not listed
	models := h.published(repo, links)
	for _, d := range h.readPending(repo) {
		i := slices.IndexFunc(models, func(m Model) bool { return m.ID == d.ID() })
		if i < 0 {
			i, models = len(models), append(models, Model{ID: d.ID(), Repo: repo, Commit: d.Commit, File: d.Files[0].Path})
		}
		m := &models[i]
		m.Source, m.Total, m.Bytes, m.blobs = d.Source, d.Size(), d.Size()-h.Missing(d), append(m.blobs, d.blobs()...)
		if info, err := os.Stat(h.path(repo, pendingPath(m.ID))); err == nil {
			m.Modified = info.ModTime()
		}
	}
	refs, files := h.refs(repo), filesOf(models)
	for i := range models {
		m := &models[i]
		if m.refs = refs[m.Commit]; strings.HasPrefix(repo, urlOwner) {
			m.Name = m.File
			continue
		}
		m.Name = Name{Repo: repo, Pick: shortestPick(files, m.File)}.String()
		source := Name{Repo: repo, Pick: m.File}
		if !m.onMain() {
			source.Revision = m.refs[0]
		}
		m.Source = cmp.Or(m.Source, source.String())
	}
	return append(models, h.strays(repo, models)...)
}

// onMain counts a commit that a branch has left behind as main's.
func (m Model) onMain() bool { return len(m.refs) == 0 || slices.Contains(m.refs, "main") }

func filesOf(models []Model) (files []string) {
	for _, m := range models {
		files = append(files, m.File)
	}
	return modelsIn(files)
}

// snapshotEntries returns the files and links in a repository's snapshots, as snapshots/COMMIT/PATH.
// It enters no linked folder.
func (h *Hub) snapshotEntries(repo string) (entries []string, failure error) {
	dir := h.path(repo)
	_ = filepath.WalkDir(filepath.Join(dir, "snapshots"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			entries = append(entries, filepath.ToSlash(path[len(dir)+1:]))
		} else if !errors.Is(err, fs.ErrNotExist) {
			failure = cmp.Or(failure, err)
		}
		return nil
	})
	return entries, failure
}

// published groups a repository's snapshot entries into models.
func (h *Hub) published(repo string, links []string) (models []Model) {
	for _, first := range modelsIn(links) {
		commit, file, ok := strings.Cut(strings.TrimPrefix(first, "snapshots/"), "/")
		if !ok || strings.HasPrefix(filepath.Base(file), "._") { // macOS leaves those on foreign disks
			continue
		}
		m := Model{ID: modelID(repo, commit, file), Repo: repo, Commit: commit, File: file, Complete: true}
		for _, shard := range shardsOf(first) {
			path := h.path(repo, shard)
			if link, err := os.Lstat(path); err == nil {
				m.links, m.Modified = append(m.links, shard), link.ModTime()
			}
			if blob := h.blobBehind(repo, shard); blob != "" {
				m.blobs = append(m.blobs, blob)
			}
			if size := sizeOf(path); size >= 0 && h.holds(path) {
				m.Bytes += size
			} else {
				m.Complete = false
			}
		}
		if m.Complete {
			m.Path, m.Total = h.path(repo, first), m.Bytes
		}
		models = append(models, m)
	}
	return models
}

// holds reports whether path, with its links followed, is in the cache.
func (h *Hub) holds(path string) bool {
	dir, dirErr := filepath.EvalSymlinks(h.Dir)
	path, pathErr := filepath.EvalSymlinks(path)
	within, err := filepath.Rel(dir, path)
	return cmp.Or(dirErr, pathErr, err) == nil && filepath.IsLocal(within)
}

// blobBehind returns the repository's blob that a snapshot's entry links to, if it does.
func (h *Hub) blobBehind(repo, entry string) string {
	path := h.path(repo, entry)
	target, err := os.Readlink(path)
	if err != nil {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(path), target)
	}
	folder, folderErr := os.Stat(filepath.Dir(target))
	blobs, err := os.Lstat(h.path(repo, "blobs"))
	if cmp.Or(folderErr, err) != nil || !os.SameFile(folder, blobs) {
		return ""
	}
	return filepath.Base(target)
}

// refs returns the branches and tags of each commit.
func (h *Hub) refs(repo string) map[string][]string {
	refs, dir := map[string][]string{}, os.DirFS(h.path(repo, "refs"))
	_ = fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := fs.ReadFile(dir, name)
			commit := strings.TrimSpace(string(data))
			refs[commit] = append(refs[commit], name)
		}
		return nil
	})
	return refs
}

// partialBlob returns the blob that a file in the blobs folder is an unfinished download of, if it is one.
func partialBlob(name string) string {
	if blob, _, _ := strings.Cut(name, "."); strings.HasSuffix(name, incomplete) || strings.HasSuffix(name, ".downloadInProgress") {
		return blob
	}
	return ""
}

// strays returns other tools' unfinished GGUF files, whose names the cache does not record.
func (h *Hub) strays(repo string, known []Model) (models []Model) {
	entries, _ := os.ReadDir(h.path(repo, "blobs"))
	for _, entry := range entries {
		blob := partialBlob(entry.Name())
		info, err := entry.Info()
		if blob == "" || err != nil || !info.Mode().IsRegular() || !startsAsGGUF(h.path(repo, "blobs", entry.Name())) ||
			slices.ContainsFunc(known, func(m Model) bool { return slices.Contains(m.blobs, blob) }) {
			continue
		}
		if last := len(models) - 1; last >= 0 && models[last].blobs[0] == blob {
			models[last].Bytes += info.Size()
			continue
		}
		models = append(models, Model{
			ID: modelID(repo, "", blob), Name: fmt.Sprintf("%s (file %.8s)", repo, blob), Repo: repo,
			Bytes: info.Size(), Modified: info.ModTime(), blobs: []string{blob},
		})
	}
	return models
}

func startsAsGGUF(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(ggufMagic))))
	return string(start) == ggufMagic
}
