// Package lockfile makes processes take turns.
package lockfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/gofrs/flock"
)

// ErrHeld is Take's answer to a caller that will not wait.
var ErrHeld = errors.New("the lock is held")

// Take locks the file at path, which it makes with mode if need be, until the result is closed.
// If another holds the lock it calls waiting and waits; or without waiting it returns ErrHeld.
func Take(ctx context.Context, path string, mode fs.FileMode, waiting func()) (io.Closer, error) {
	lock := flock.New(path, flock.SetPermissions(mode))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		if waiting == nil {
			return nil, ErrHeld
		}
		waiting()
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	return lock, err
}
