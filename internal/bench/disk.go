package bench

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/bigmoe/bigmoe/internal/flash"
	"github.com/bigmoe/bigmoe/internal/modelfile"
	"github.com/bigmoe/bigmoe/internal/offheap"
	"github.com/bigmoe/bigmoe/internal/size"
)

const (
	timePerDepth = 500 * time.Millisecond
	mostInFlight = 256 * size.MiB
	mostPasses   = 4 // over a small file
)

// Disk is how fast a model's experts can be read.
type Disk struct {
	BytesPerSecond float64
	ReadSize       int64
	Depth          int  // the reads in flight that did best
	Direct         bool // false where reads went through the page cache, which may have served them
}

// MeasureDisk reads expert-sized pieces from random places in a model's file as
// the engine does, at a few queue depths, and returns the best. It takes under two seconds.
func MeasureDisk(ctx context.Context, model *modelfile.Model, options flash.Options) (Disk, error) {
	return measureDisk(ctx, model, options, mostInFlight)
}

// measureDisk leaves out the depths that do not fit in room. One read is the least that any run needs too.
func measureDisk(ctx context.Context, model *modelfile.Model, options flash.Options, room int64) (Disk, error) {
	shard, readSize := expertSample(model)
	file, err := flash.Open(model.Shards[shard], options)
	if err != nil {
		return Disk{}, err
	}
	defer file.Close()
	best := Disk{ReadSize: min(readSize, file.Size())}
	for _, depth := range []int{1, 4, 16} {
		if depth > 1 && slotsBytes(best.ReadSize, options.Alignment(), depth) > min(room, mostInFlight) {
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

// expertSample returns the shard with the most bytes of experts, and the mean size of an expert's matrix.
func expertSample(model *modelfile.Model) (shard int, readSize int64) {
	var bytes, experts int64
	inShard := make([]int64, len(model.Shards))
	for _, t := range model.Tensors {
		if t.Shape[2] > 1 {
			bytes, experts = bytes+t.Size, experts+t.Shape[2]
			inShard[t.Shard] += t.Size
		}
	}
	for i := range inShard {
		if inShard[i] > inShard[shard] {
			shard = i
		}
	}
	if experts == 0 {
		return 0, size.MiB
	}
	return shard, bytes / experts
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
