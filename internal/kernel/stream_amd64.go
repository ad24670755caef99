package kernel

import "unsafe"

// stream brings memory into the first-level cache as fast as it can.
func stream(memory []byte)

// startPrefetch asks for the first weights of a range, which the loops' own prefetches are already past.
func startPrefetch(weights unsafe.Pointer)
