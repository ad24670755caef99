//go:build !linux

package offheap

import "context"

// Populate does nothing here: only Linux can back memory without writing to it.
func Populate(context.Context, []byte) bool { return false }
