package record

import (
	"bytes"
	"fmt"
	"io"
	"time"
)

// An impatientWriter fails when its reader stops reading. That write may still end later, so none may follow it.
type impatientWriter struct{ out io.Writer }

func (w impatientWriter) Write(data []byte) (int, error) {
	const patience = 2 * time.Second
	data = bytes.Clone(data)
	var n int
	written := make(chan error, 1)
	go func() {
		var err error
		n, err = w.out.Write(data)
		written <- err
	}()
	select {
	case err := <-written:
		return n, err
	case <-time.After(patience):
		return 0, fmt.Errorf("its reader took nothing for %v", patience)
	}
}
