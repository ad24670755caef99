//go:build !linux

package offheap

import "context"

func preferHugePages([]byte) {}

// Populate does nothing here: only Linux can back memory without writing to it.
func Populate(context.Context, []byte) {}

// Release keeps the memory: only Linux gives it back yet.
func Release([]byte) {}
