package offheap

import (
	"context"
)

func preferHugePages([]byte) {}

func avoidHugePages([]byte) {}

// Release gives whole pages of a Block back to the OS. They stay usable, with any contents.
//
// New pages are mapped over them. After MADV_DONTNEED they would still count as ours, and after
// MADV_FREE_REUSABLE they would not count again when used.
func Release(b []byte) { Zero(b) }

// Populate does nothing: only Linux can back memory without writing to it.
func Populate(context.Context, []byte) bool { return false }
