package machine

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// FreeSpace returns the bytes that this user can still write in dir, which need not exist yet.
func FreeSpace(dir string) (int64, error) {
	for {
		free, err := freeSpace(dir)
		if !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return free, err
		}
		dir = filepath.Dir(dir)
	}
}
