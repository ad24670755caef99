package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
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
	var held []*flock.Flock
	unlock = func() {
		for _, lock := range held {
			lock.Close()
		}
	}
	for _, blob := range slices.Compact(slices.Sorted(slices.Values(blobs))) {
		lock := flock.New(filepath.Join(dir, blob+".lock"), flock.SetPermissions(0o664))
		if err := acquire(ctx, lock, waiting); err != nil {
			unlock()
			return nil, err
		}
		held = append(held, lock)
	}
	return unlock, nil
}

func acquire(ctx context.Context, lock *flock.Flock, waiting func()) error {
	locked, err := lock.TryLock()
	if err == nil && !locked {
		if waiting == nil {
			return ErrBusy
		}
		waiting()
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil && !errors.Is(err, ctx.Err()) {
		return fmt.Errorf("locking %s: %w; set HF_HUB_CACHE to a folder of your own on a local disk", lock.Path(), err)
	}
	return err
}
