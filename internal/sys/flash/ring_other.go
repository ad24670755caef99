//go:build darwin || android

package flash

// The POSIX AIO of macOS is only a pool of threads, and Android may kill an app that tries Linux's.
type ring struct{}

func newRing() *ring                        { return nil }
func (*ring) close()                        {}
func (*ring) submit([]*Read) int            { return 0 }
func (*ring) ready() bool                   { return false }
func (*ring) reap(bool, func(*Read, int64)) {}
