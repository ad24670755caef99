//go:build !linux

package machine

// Available returns Facts.AvailableMemory alone.
func Available() (int64, error) {
	f, err := Read()
	return f.AvailableMemory, err
}
