package engine

import (
	"cmp"
	"context"
	"fmt"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
	"github.com/bigmoe/bigmoe/internal/sys/flash"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// A run is dense weights that follow each other in one shard.
type run struct {
	file         *flash.File
	offset, size int64
	weights      []weight
}

func (e *Engine) denseRuns() []run {
	var runs []run
	align := e.config.Flash.Alignment()
	for _, w := range e.weights {
		if w.role != graph.Dense || w.Size == 0 {
			continue
		}
		if n := len(runs); n == 0 || runs[n-1].file != e.files.Shards[w.Shard] || w.Offset > runs[n-1].offset+runs[n-1].size+align ||
			w.Offset+w.Size-runs[n-1].offset > offheap.MaxHardwareBuffer {
			runs = append(runs, run{file: e.files.Shards[w.Shard], offset: w.Offset})
		}
		r := &runs[len(runs)-1]
		r.size, r.weights = max(r.size, w.Offset+w.Size-r.offset), append(r.weights, w)
	}
	return runs
}

func (r run) place(first *byte) {
	for _, w := range r.weights {
		w.tensor.Data = unsafe.Add(unsafe.Pointer(first), w.Offset-r.offset)
	}
}

func (e *Engine) report(done, total int64) {
	if e.config.Progress != nil {
		e.config.Progress("Loading dense weights", done, total)
	}
}

func (e *Engine) loadDense(ctx context.Context) error {
	if e.plan.DenseWeights == base.Ahwb {
		err := e.allocHardwareBuffers()
		if err == nil {
			return e.fillHardwareBuffers(ctx)
		} else if e.config.Dense == base.Ahwb {
			return fmt.Errorf("hold the dense weights as ahwb: %w; try anon", err)
		}
		e.plan.DenseWeights = base.Anon
		e.config.Notice("the dense weights are in ordinary memory, which the OS may swap (%v)", err)
	}
	if e.plan.DenseWeights == base.Anon {
		return e.copyDense(ctx)
	}
	var done, total int64
	runs := e.denseRuns()
	for _, r := range runs {
		total += r.size
	}
	for _, r := range runs {
		block, err := r.file.Map(r.offset, r.size)
		if err != nil {
			return err
		}
		e.memory = append(e.memory, block)
		r.place(&block.Bytes[0])
		if e.plan.DenseWeights == base.Warm {
			block.Warm(ctx)
			done += r.size
			e.report(done, total)
		}
	}
	return context.Cause(ctx)
}

// copyDense reads the dense weights into private memory, past the page cache.
func (e *Engine) copyDense(ctx context.Context) error {
	const piece = 4 << 20
	runs, align := e.denseRuns(), e.config.Flash.Alignment()
	var room int64
	for _, r := range runs {
		room += flash.Room(r.size, align)
	}
	block, err := offheap.Alloc(room)
	if err != nil {
		return err
	}
	e.memory = append(e.memory, block)

	var reads []flash.Read
	var done, total int64
	free := block.Bytes
	for _, r := range runs {
		whole, start := flash.Cover(r.file, free, r.offset, r.size, align)
		r.place(&free[start])
		for at := 0; at < whole.Need; at += piece {
			buf := whole.Buf[at:min(at+piece, len(whole.Buf))]
			reads = append(reads, flash.Read{File: r.file, Offset: whole.Offset + int64(at), Buf: buf, Need: min(piece, whole.Need-at)})
		}
		free, total = free[len(whole.Buf):], total+int64(whole.Need)
	}
	var finished []*flash.Read
	for next, running := 0, 0; next < len(reads) || running > 0; {
		for ; next < len(reads) && running < e.plan.Readers; next, running = next+1, running+1 {
			e.queue.Submit(&reads[next])
		}
		finished = e.queue.Reap(finished[:0], true)
		for _, r := range finished {
			if r.Err != nil {
				return r.Err
			}
			running, done = running-1, done+int64(r.Need)
			e.report(done, total)
		}
		if err := cmp.Or(context.Cause(ctx), e.checkRoom()); err != nil {
			return err
		}
	}
	return nil
}

var hardwareBuffer = offheap.HardwareBuffer // tests stand in for it

// allocHardwareBuffers makes e.memory a buffer for each run, or leaves it empty.
func (e *Engine) allocHardwareBuffers() error {
	for _, r := range e.denseRuns() {
		block, err := hardwareBuffer(r.size)
		if err != nil {
			for i := range e.memory {
				e.memory[i].Free()
			}
			e.memory = nil
			return err
		}
		e.memory = append(e.memory, block)
	}
	return nil
}

// fillHardwareBuffers goes through ordinary memory, as the disk cannot write to them.
func (e *Engine) fillHardwareBuffers(ctx context.Context) error {
	const piece = 16 << 20
	align := e.config.Flash.Alignment()
	staging, err := offheap.Alloc(piece + 2*align)
	if err != nil {
		return err
	}
	defer staging.Free()
	var done, total int64
	for _, block := range e.memory {
		total += int64(len(block.Bytes))
	}
	for i, r := range e.denseRuns() {
		r.place(&e.memory[i].Bytes[0])
		for at := int64(0); at < r.size; at += piece {
			read, start := flash.Cover(r.file, staging.Bytes, r.offset+at, min(piece, r.size-at), align)
			if err := cmp.Or(read.Do(), context.Cause(ctx)); err != nil {
				return err
			}
			done += int64(copy(e.memory[i].Bytes[at:], read.Buf[start:read.Need]))
			e.report(done, total)
		}
	}
	return nil
}
