//go:build !linux

package llama

// A seating does nothing here: threads that share a core only yield to each other. macOS lets no thread choose its cores.
type seating struct{}

func newSeating(int) *seating { return &seating{} }

func (*seating) review() {}

func (*seating) keep(int) {}
