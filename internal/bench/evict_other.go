//go:build !linux

package bench

import (
	"errors"
	"fmt"
)

// Evict drops files from the page cache, which only Linux lets any user do.
func Evict([]string) error {
	return fmt.Errorf("evict the model from the page cache: %w", errors.ErrUnsupported)
}
