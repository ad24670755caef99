// Package probe times the disk, and says how much memory a measurement may take.
package probe

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/sys/flash"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

const (
	timePerDepth = 500 * time.Millisecond
	mostPasses   = 4 // over a small file
)

// Ample is the most memory that timing the disk takes.
const Ample = 256 * size.MiB

// Disk is how fast a model's experts can be read.
type Disk struct {
	BytesPerSecond float64
	ReadSize       int64
	Depth          int  // the reads in flight that did best
	Direct         bool // false where reads went through the page cache, which may have served them
}

// File reads pieces from random places in a file as the engine does, at the queue depths
// that fit in room bytes, and returns the best. It takes under two seconds.
func File(ctx context.Context, path string, readSize int64, options flash.Options, room int64) (Disk, error) {
	file, err := flash.Open(path, options)
	if err != nil {
		return Disk{}, err
	}
	defer file.Close()
	best := Disk{ReadSize: min(readSize, file.Size())}
	for _, depth := range []int{1, 4, 16} {
		if depth > 1 && slotsBytes(best.ReadSize, options.Alignment(), depth) > min(room, Ample) {
			break
		}
		rate, err := readAtRandom(ctx, file, best.ReadSize, options.Alignment(), depth)
		if err != nil {
			return Disk{}, err
		}
		if rate > best.BytesPerSecond {
			best.BytesPerSecond, best.Depth = rate, depth
		}
	}
	best.Direct = file.Direct()
	return best, nil
}

func slotsBytes(readSize, align int64, depth int) int64 {
	return offheap.RoundUp(flash.Room(readSize, align)*int64(depth), offheap.HugePage)
}

func readAtRandom(ctx context.Context, file *flash.File, readSize, align int64, depth int) (bytesPerSecond float64, err error) {
	slot := flash.Room(readSize, align)
	memory, err := offheap.Alloc(slotsBytes(readSize, align, depth))
	if err != nil {
		return 0, err
	}
	defer memory.Free()
	clear(memory.Bytes) // so that no read waits for a page
	queue := flash.NewQueue(depth, true)
	defer queue.Close()

	running := 0
	submit := func(r *flash.Read, i int32) {
		// Unseeded, so that no cache in the device has seen these places in an earlier measurement.
		*r, _ = flash.Cover(file, memory.Bytes[int64(i)*slot:], rand.Int64N(file.Size()-readSize+1), readSize, align)
		r.Tag = i
		queue.Submit(r)
		running++
	}
	start := time.Now()
	for i := range int32(depth) {
		submit(new(flash.Read), i)
	}
	var bytes int64
	var done []*flash.Read
	for running > 0 && ctx.Err() == nil {
		done = queue.Reap(done[:0], true)
		for _, r := range done {
			running, bytes, err = running-1, bytes+int64(r.Need), cmp.Or(err, r.Err)
			if err == nil && time.Since(start) < timePerDepth && bytes < mostPasses*file.Size() {
				submit(r, r.Tag)
			}
		}
	}
	return float64(bytes) / time.Since(start).Seconds(), cmp.Or(err, context.Cause(ctx))
}

// Folder times reads of a file that it writes in the model folder dir and deletes again.
func Folder(ctx context.Context, dir string) (Disk, error) {
	dir = filepath.Join(dir, ".locks") // Hugging Face's tools complain of a strange file anywhere else
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return Disk{}, err
	}
	file, err := os.CreateTemp(dir, "bigmoe-probe-*")
	if err != nil {
		return Disk{}, err
	}
	defer os.Remove(file.Name())
	_, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), 128*size.MiB) // random, in case the disk compresses
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return Disk{}, err
	}
	return File(ctx, file.Name(), size.MiB, flash.Options{}, Ample)
}

// Room returns the bytes that a measurement may take of what is available, under a cap on the whole process, or 0 for none.
func Room(available, limit int64) int64 {
	room := available / 3 * 2
	if limit > 0 {
		room = min(room, limit-machine.Usage().RSS)
	}
	return room
}
