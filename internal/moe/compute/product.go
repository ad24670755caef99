package compute

import (
	"sync/atomic"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
	"github.com/bigmoe/bigmoe/internal/moe/route"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
	"github.com/bigmoe/bigmoe/internal/sys/spin"
)

// A Product is the state that ggml's threads share while they compute one job.
//
// The job's leader lays out the work. Each then sweeps the parts
// from its own starting point, so that it streams through memory alone, and
// takes whatever others have not reached. Parts that are still on disk are
// passed over and come round again. A Meeting separates jobs.
//
// In a chain, each expert has a part for every product. Whoever finishes the
// earlier ones activates their rows, and so unblocks the last.
type Product struct {
	*Waiter
	Kernels bool // ours, where they have ggml's bits
	Banks   map[*llama.Tensor]int

	// The leader writes these in Prepare. The others only read them, once it has let them start.
	job       *graph.Job
	threads   int
	own       factor   // of the job's node
	earlier   []factor // of its chain
	parts     []part
	cells     []kernel.Cell
	inputs    offheap.Buffer
	scratch   offheap.Buffer // the chain's
	inputRows int32          // still to be quantised for this node

	_                     [128]byte // every thread writes the counters below
	nextInput, inputsDone atomic.Int32
}

// A factor is how one tensor of weights is multiplied.
type factor struct {
	kernel           kernel.Kernel
	cols, rows, step int // step is the rows taken at a time
	inputBytes       int
	inputs           unsafe.Pointer
}

// A part is one expert, or one thread's share of a dense matrix. Any thread may take its rows.
type part struct {
	*factor
	weights unsafe.Pointer // nil for an expert
	key     expertcache.Key
	cells   []kernel.Cell
	choices []route.Choice // of an expert, one for each cell
	end     int32
	next    atomic.Int32 // first row not taken
	done    atomic.Int32 // rows finished, for an expert

	feeds   *part        // the last of its chain, unless it is that
	unfed   atomic.Int32 // parts that must finish before this one's input can be made
	blocked atomic.Bool  // until it is made
	_       [64]byte     // parts are written by different threads
}

// Free returns the product's memory to the OS.
func (p *Product) Free() {
	p.inputs.Free()
	p.scratch.Free()
}

// Multiply does this thread's part of the job, once it is prepared.
func (p *Product) Multiply(space *kernel.Workspace, thread int) {
	p.quantize()
	p.sweep(space, thread)
}

// quantize converts the node's activations, once, with every thread helping.
func (p *Product) quantize() {
	if p.inputRows == 0 {
		return
	}
	for i := p.nextInput.Add(1) - 1; i < p.inputRows; i = p.nextInput.Add(1) - 1 {
		p.own.quantize(p.job.Node.Src[1], int(i))
		p.inputsDone.Add(1)
	}
	for w := spin.Waiter(0); p.inputsDone.Load() < p.inputRows; {
		w.Pause()
	}
}

// startOf returns which of n experts, or shares of a dense matrix, a thread begins its sweep with.
func startOf(thread, threads, n int) int { return thread * n / threads }

func (p *Product) sweep(space *kernel.Workspace, thread int) {
	parts, chain := p.parts, len(p.earlier)+1
	start := startOf(thread, p.threads, len(parts)/chain) * chain
	for w := spin.Waiter(0); !p.Batch.failed(); {
		seen, missing, imminent := p.Cache.Changes(), false, false
		fed := true // the chain so far is computed, or is being
		for i := range parts {
			t := &parts[(start+i)%len(parts)]
			if t.blocked.Load() {
				imminent = imminent || fed
			} else if !p.work(t, space) {
				missing, fed = true, false
			}
			fed = fed || t.feeds == nil
		}
		switch {
		case imminent:
			w.Pause()
		case missing:
			p.await(seen)
		default:
			return
		}
	}
}

// work computes what is left of a part, or returns false if its weights have not arrived.
func (p *Product) work(t *part, space *kernel.Workspace) bool {
	for t.next.Load() < t.end && !p.Batch.failed() {
		if t.weights == nil && p.Cache.Data(t.key) == nil {
			return t.next.Load() >= t.end // another thread may have finished and released it
		}
		from := t.next.Add(int32(t.step)) - int32(t.step)
		if from >= t.end {
			break
		}
		m := kernel.Matrix{Data: t.weights, Cols: t.cols, From: int(from), To: min(int(from)+t.step, int(t.end))}
		if t.weights == nil {
			m.Data = p.Cache.Data(t.key) // the rows just taken keep it from being released
		} else {
			m.Rows, m.Threads = t.rows, p.threads
		}
		t.kernel.Multiply(space, m, t.cells)
		if t.weights == nil && t.done.Add(int32(m.To-m.From)) == t.end {
			p.Cache.Release(t.key)
			if t.feeds != nil && t.feeds.unfed.Add(-1) == 0 {
				p.feed(t.feeds, space)
			}
		}
		p.Cache.Poll()
	}
	return true
}

// feed makes the input of a chain's last part.
func (p *Product) feed(t *part, space *kernel.Workspace) {
	chain, scratch := p.job.Chain, p.scratch.Reserve(0)
	for i, c := range t.choices {
		chain.Activate(scratch, int(c.Rank), space)
		t.kernel.Quantize(t.cells[i].In, (*float32)(chain.Row(scratch, p.job.Node.Src[1], int(c.Rank))), t.cols)
	}
	t.blocked.Store(false)
}
