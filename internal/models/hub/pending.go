package hub

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const (
	pendingFolder = ".bigmoe"
	pendingFormat = 1
)

// A pending record names the blobs of an unfinished download, which nothing in the snapshots does yet.
// Links made early would dangle, and huggingface_hub calls a repository with one of those corrupt.
type pending struct {
	Format int `json:"format"`
	*Download
}

func pendingPath(id string) string { return filepath.Join(pendingFolder, id+".json") }

func (h *Hub) writePending(d *Download) error {
	data, err := json.MarshalIndent(pending{pendingFormat, d}, "", "\t")
	if err != nil {
		return err
	}
	// It is private, as a link may hold a secret.
	if err := writeFile(h.path(d.Repo, pendingPath(d.ID())), data, 0o600); err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(h.path(d.Repo, "blobs"), 0o777), os.MkdirAll(h.path(d.Repo, "snapshots"), 0o777))
}

// readPending passes over a record that it cannot trust. Its blobs then count as another tool's.
func (h *Hub) readPending(repo string) (downloads []*Download) {
	entries, _ := os.ReadDir(h.path(repo, pendingFolder))
	for _, entry := range entries {
		p := pending{Download: &Download{}}
		data, err := os.ReadFile(h.path(repo, pendingFolder, entry.Name()))
		if err != nil || json.Unmarshal(data, &p) != nil || p.Format != pendingFormat || len(p.Files) == 0 {
			continue
		}
		unsafe := func(f File) bool { return !safePath(f.Path) || !blobPattern.MatchString(f.Blob) }
		if entry.Name() == p.ID()+".json" && commitPattern.MatchString(p.Commit) && p.Repo == repo && !slices.ContainsFunc(p.Files, unsafe) {
			downloads = append(downloads, p.Download)
		}
	}
	return downloads
}

// writeFile replaces a small file in one step.
func writeFile(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temporary := path + "." + rand.Text()[:8] + ".tmp"
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, data, mode); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
