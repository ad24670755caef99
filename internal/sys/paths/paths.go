// Package paths finds the user's folders.
package paths

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// InCache returns a path in the folder for what BigMoe downloads and stores. It may not exist yet.
func InCache(names ...string) (string, error) {
	dir := os.Getenv("BIGMOE_CACHE_DIR")
	if dir == "" {
		all, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("no cache folder (%w): set BIGMOE_CACHE_DIR", err)
		}
		dir = filepath.Join(all, "bigmoe")
	}
	return filepath.Abs(filepath.Join(dir, filepath.Join(names...)))
}

// ExpandHome replaces a leading ~ as a shell would. Without a home folder it returns path as it is, and why.
func ExpandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(path, "~/") && !strings.HasPrefix(path, "~"+string(filepath.Separator)) {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return path, err
	}
	return home + path[1:], nil
}
