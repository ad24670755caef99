//go:build !linux

package llama

// A seating does nothing here: threads that share a core take turns at it. macOS lets no thread choose its cores.
type seating struct{}

func newSeating(int) *seating { return &seating{} }

func (*seating) review() {}

func (*seating) keep(int) {}
