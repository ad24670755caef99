package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// A File is one record. It keeps what it held until it is first written to, and drops what comes after a failure.
type File struct {
	Flag, Path string
	Err        error // the first

	set      *Set
	file     *os.File
	out      io.Writer // to the file
	holdsOld bool
	format   Format
	writer   Writer // nil until there is something to write
}

// open refuses a model and the files in use, so that a slip loses nothing.
func (f *File) open(inUse []string) error {
	this, err := os.Stat(f.Path)
	regular := err == nil && this.Mode().IsRegular()
	is := func(other os.FileInfo, err error) bool { return regular && err == nil && os.SameFile(this, other) }
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if is(stream.Stat()) { // opened again, it would write over what the stream holds
			f.out = stream
			return nil
		}
	}
	if is(os.Stdin.Stat()) || slices.ContainsFunc(inUse, func(other string) bool { return is(os.Stat(other)) }) {
		return errors.New("it is the prompt or another output, and would be overwritten")
	}
	stream := err == nil && !regular
	if f.file, err = os.OpenFile(f.Path, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return err
	}
	magic := make([]byte, 4)
	if _, _ = f.file.ReadAt(magic, 0); string(magic) == "GGUF" {
		f.file.Close()
		return errors.New("it is a model, and would be overwritten")
	}
	if f.out, f.holdsOld = f.file, regular; stream && f.set.Impatient {
		f.out = impatientWriter{f.file}
	}
	return nil
}

// Write never fails: the set tells of that.
func (f *File) Write(data []byte) (int, error) {
	if f.holdsOld {
		f.holdsOld = false
		f.check(f.file.Truncate(0))
	}
	if f.Err == nil {
		_, err := f.out.Write(data)
		f.check(err)
	}
	return len(data), nil
}

func (f *File) check(err error) {
	if err != nil && f.Err == nil {
		if f.Err = err; f.set.Failed != nil {
			f.set.Failed(f)
		}
	}
}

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
