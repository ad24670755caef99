// Package outfile opens the files that users name for records, so that a slip loses nothing.
package outfile

import (
	"errors"
	"os"
	"slices"
)

// What Open refuses to overwrite.
var (
	ErrModel = errors.New("it is a model, and would be overwritten")
	ErrInUse = errors.New("it is the prompt or another output, and would be overwritten")
)

// A File keeps what it held until it is first written to.
type File struct {
	file     *os.File
	holdsOld bool
	borrowed bool // it is standard output or error
}

// Open fails early on a bad path. inUse are the other files that the command reads or writes.
func Open(path string, inUse ...string) (*File, error) {
	this, err := os.Stat(path)
	regular := err == nil && this.Mode().IsRegular()
	is := func(other os.FileInfo, err error) bool { return regular && err == nil && os.SameFile(this, other) }
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if is(stream.Stat()) { // opened again, it would write over what the stream holds
			return &File{file: stream, borrowed: true}, nil
		}
	}
	if is(os.Stdin.Stat()) || slices.ContainsFunc(inUse, func(other string) bool { return is(os.Stat(other)) }) {
		return nil, ErrInUse
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	magic := make([]byte, 4)
	if _, _ = file.ReadAt(magic, 0); string(magic) == "GGUF" {
		file.Close()
		return nil, ErrModel
	}
	return &File{file: file, holdsOld: regular}, nil
}

func (f *File) Write(data []byte) (int, error) {
	if f.holdsOld {
		if err := f.file.Truncate(0); err != nil {
			return 0, err
		}
		f.holdsOld = false
	}
	return f.file.Write(data)
}

// Close ends the use of the file.
func (f *File) Close() error {
	if f.borrowed {
		return nil
	}
	return f.file.Close()
}
