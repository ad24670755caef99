//go:build !android

package offheap

import "errors"

// HardwareBuffer fails everywhere but on Android.
func HardwareBuffer(int64) (Block, error) {
	return Block{}, errors.New("only Android has hardware buffers")
}
