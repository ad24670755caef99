//go:build !linux || android

package flash

// Only Linux has an asynchronous interface that we use.
type ring struct{}

func newRing() *ring                        { return nil }
func (*ring) close()                        {}
func (*ring) submit([]*Read) int            { return 0 }
func (*ring) ready() bool                   { return false }
func (*ring) reap(bool, func(*Read, int64)) {}
