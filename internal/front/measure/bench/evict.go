package bench

import "fmt"

// Evict drops files from the page cache, which needs no privilege. Where the OS can tell, it fails
// unless they have left it.
func Evict(paths []string) error {
	for _, path := range paths {
		if err := evict(path); err != nil {
			return fmt.Errorf("evict %s from the page cache: %w", path, err)
		}
	}
	return nil
}
