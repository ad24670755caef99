package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/bigmoe/bigmoe/internal/sys/lockfile"
)

// ErrBusy refuses to remove a model that is being downloaded.
var ErrBusy = errors.New("it is being downloaded; stop that first")

// lock takes huggingface_hub's locks on blobs, in an order that cannot deadlock. If one
// is held it calls waiting, once, and waits; or without waiting it returns ErrBusy.
func (h *Hub) lock(ctx context.Context, repo string, blobs []string, waiting func()) (unlock func(), err error) {
	dir := filepath.Join(h.Dir, ".locks", repoFolder(repo))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("%w; set HF_HUB_CACHE to a folder that you can write to", err)
	}
	if waiting != nil {
		waiting = sync.OnceFunc(waiting)
	}
	var held []io.Closer
	unlock = func() {
		for _, lock := range held {
			lock.Close()
		}
	}
	for _, blob := range slices.Compact(slices.Sorted(slices.Values(blobs))) {
		path := filepath.Join(dir, blob+".lock")
		lock, err := lockfile.Take(ctx, path, 0o664, waiting)
		switch {
		case err == nil:
			held = append(held, lock)
			continue
		case errors.Is(err, lockfile.ErrHeld):
			err = ErrBusy
		case !errors.Is(err, ctx.Err()):
			err = fmt.Errorf("locking %s: %w; set HF_HUB_CACHE to a folder of your own on a local disk", path, err)
		}
		unlock()
		return nil, err
	}
	return unlock, nil
}
