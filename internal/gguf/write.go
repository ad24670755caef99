package gguf

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bigmoe/bigmoe/internal/gguf/shardname"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

// PartialSuffix ends the name of a file that is being written. Only a killed process leaves one.
const PartialSuffix = ".partial"

// SpaceError reports a disk that is too small.
type SpaceError struct {
	Path       string
	Need, Free int64
}

func (e *SpaceError) Error() string {
	return fmt.Sprintf("%s needs %s, but its disk has %s free; make room or choose another disk",
		e.Path, humanize.Bytes(uint64(e.Need)), humanize.Bytes(uint64(e.Free)))
}

// Write writes f to path, or to path's shards under llama.cpp's names for them, and returns their
// paths. No file gets its name until all are whole. An existing file is an fs.ErrExist, and too
// small a disk a *SpaceError, before any tensor is filled. progress may be nil.
func Write(ctx context.Context, path string, f File, progress func(done, total int64)) ([]string, error) {
	for _, t := range f.Tensors {
		if t.Shape[0]%t.Type.BlockLen() != 0 {
			return nil, fmt.Errorf("tensor %s: rows of %d do not divide into %v blocks of %d", t.Name, t.Shape[0], t.Type, t.Type.BlockLen())
		}
	}
	shards := f.layOut()
	paths := []string{path}
	if len(shards) > 1 {
		paths = shardname.Name{Stem: strings.TrimSuffix(path, ".gguf"), Extension: ".gguf", Count: int64(len(shards))}.Paths()
	}
	out := &output{ctx: ctx, progress: progress, buffer: bufio.NewWriterSize(nil, 1<<20), total: f.Size()}
	if err := checkAbsent(paths); err != nil {
		return nil, err
	}
	free, err := machine.FreeSpace(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("writing %s: %w", path, err)
	}
	if free < out.total {
		return nil, &SpaceError{Path: path, Need: out.total, Free: free}
	}

	partial := "." + rand.Text()[:8] + PartialSuffix
	for i, s := range shards {
		defer os.Remove(paths[i] + partial)
		if err := out.writeShard(paths[i]+partial, s); err != nil {
			return nil, err
		}
	}
	if err := checkAbsent(paths); err != nil { // writing may have taken minutes
		return nil, err
	}
	for _, p := range paths {
		if err := os.Rename(p+partial, p); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func checkAbsent(paths []string) error {
	for _, p := range paths {
		if _, err := os.Lstat(p); err == nil {
			return fmt.Errorf("%s: %w; remove it or choose another name", p, fs.ErrExist)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// output counts what is written, reports it, and fails once ctx is done.
type output struct {
	ctx         context.Context
	progress    func(done, total int64)
	buffer      *bufio.Writer
	done, total int64
}

func (o *output) Write(p []byte) (int, error) {
	if err := context.Cause(o.ctx); err != nil {
		return 0, err
	}
	n, err := o.buffer.Write(p)
	o.done += int64(n)
	const reportShift = 20 // once a mebibyte
	if o.progress != nil && n > 0 && (o.done>>reportShift != (o.done-int64(n))>>reportShift || o.done == o.total) {
		o.progress(o.done, o.total)
	}
	return n, err
}

func (o *output) writeShard(path string, s shard) (err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	o.buffer.Reset(file)
	if _, err := o.Write(s.header); err != nil {
		return err
	}
	for _, t := range s.tensors {
		start := o.done
		if err := t.Fill(o); err != nil {
			return err
		}
		if o.done-start != t.Size() {
			return fmt.Errorf("tensor %s was given %d bytes instead of %d", t.Name, o.done-start, t.Size())
		}
		if _, err := o.Write(make([]byte, aligned(t.Size())-t.Size())); err != nil {
			return err
		}
	}
	if err := o.buffer.Flush(); err != nil {
		return err
	}
	return file.Sync()
}
