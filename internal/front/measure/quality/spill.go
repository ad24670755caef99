package quality

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
)

// A spill keeps each token's logits in a temporary file, and gives them back in order.
type spill struct {
	file   *os.File
	reader io.Reader
	row    []float32
}

func newSpill(vocabulary int) (*spill, error) {
	file, err := os.CreateTemp("", "bigmoe-logits-")
	if err != nil {
		return nil, spillError(err)
	}
	_ = os.Remove(file.Name()) // where an open file may go, not even a kill leaves it behind
	return &spill{file, io.NewSectionReader(file, 0, math.MaxInt64), make([]float32, vocabulary)}, nil
}

func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keep logits in a temporary file: %w; set TMPDIR to a folder with room, or score fewer tokens", err)
}

func (s *spill) write(logits []float32) error {
	return spillError(binary.Write(s.file, binary.LittleEndian, logits))
}

// read returns the next row, which is valid until it is called again.
func (s *spill) read() ([]float32, error) {
	return s.row, spillError(binary.Read(s.reader, binary.LittleEndian, s.row))
}

func (s *spill) close() {
	if s != nil {
		s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
