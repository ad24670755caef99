package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
)

// Remove deletes the model with an ID and returns the bytes freed. Blobs that anything else
// in the cache uses stay, and no link is followed out of the cache.
func (h *Hub) Remove(id string) (freed int64, err error) {
	m, err := h.Get(id)
	if err != nil {
		return 0, err
	}
	if freed, err = h.remove(m); err != nil {
		err = fmt.Errorf("removing %s: %w", m.Name, err)
	}
	return freed, err
}

func (h *Hub) remove(m Model) (freed int64, err error) {
	blobs, err := h.ownBlobs(m)
	if err != nil {
		return 0, err
	}
	unlock, err := h.lock(context.Background(), m.Repo, blobs, nil)
	if err != nil {
		return 0, err
	}
	defer unlock()
	still, err := h.ownBlobs(m) // a download may have ended before we had the locks
	if err != nil {
		return 0, err
	}
	blobs = slices.DeleteFunc(blobs, func(blob string) bool { return !slices.Contains(still, blob) })
	folder, err := os.OpenRoot(h.path(m.Repo))
	if err != nil {
		return 0, err
	}
	defer folder.Close()

	// Blobs go first: if this is cut short, the links still list what is left of the model.
	var doomed []string
	entries, _ := fs.ReadDir(folder.FS(), "blobs")
	for _, entry := range entries {
		if slices.Contains(blobs, cmp.Or(partialBlob(entry.Name()), entry.Name())) {
			doomed = append(doomed, "blobs/"+entry.Name())
		}
	}
	for _, name := range slices.Concat(doomed, m.links, []string{pendingPath(m.ID)}) {
		info, err := folder.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		link, _ := folder.Readlink(name)
		if err := cmp.Or(err, folder.Remove(name)); err != nil {
			return freed, err
		}
		if info.Mode().IsRegular() && name != pendingPath(m.ID) {
			freed += info.Size()
		} else if slices.Contains(doomed, name) {
			freed += h.releaseShared(link)
		}
	}
	h.tidy(folder, m)
	folder.Close()                // or Windows would not let it go
	_ = os.Remove(h.path(m.Repo)) // if it is empty
	return freed, nil
}

// ownBlobs returns those of a model's blobs that no other snapshot entry or unfinished download uses.
func (h *Hub) ownBlobs(m Model) ([]string, error) {
	entries, err := h.snapshotEntries(m.Repo)
	if err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for _, entry := range entries {
		if !slices.Contains(m.links, entry) {
			used[h.blobBehind(m.Repo, entry)] = true
		}
	}
	for _, d := range h.readPending(m.Repo) {
		for _, blob := range d.blobs() {
			used[blob] = used[blob] || d.ID() != m.ID
		}
	}
	return slices.DeleteFunc(slices.Clone(m.blobs), func(blob string) bool { return used[blob] }), nil
}

// tidy removes the folders that m left empty, and the refs to its snapshot if that is one of them.
// huggingface_hub calls a repository corrupt if it has such a ref, or no folder for snapshots.
func (h *Hub) tidy(folder *os.Root, m Model) {
	removeEmpty := func(dir string) bool {
		info, err := folder.Lstat(dir)
		return errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() && folder.Remove(dir) == nil
	}
	removeAbove := func(name, top string) {
		for dir := path.Dir(name); dir != top && removeEmpty(dir); {
			dir = path.Dir(dir)
		}
	}
	for _, link := range m.links {
		removeAbove(link, "snapshots")
	}
	if snapshot := path.Join("snapshots", m.Commit); m.Commit != "" && removeEmpty(snapshot) {
		for _, ref := range h.refs(m.Repo)[m.Commit] {
			_ = folder.Remove("refs/" + ref)
			removeAbove("refs/"+ref, ".")
		}
	}
	if removeEmpty(pendingFolder) && removeEmpty("blobs") && removeEmpty("snapshots") {
		_ = folder.RemoveAll(".no_exist") // huggingface_hub's notes of files that the repository lacks
	}
}
