package compute

import (
	"slices"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
	"github.com/bigmoe/bigmoe/internal/moe/route"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// Prepare lays out the job's work. routing is for experts.
func (p *Product) Prepare(j *graph.Job, routing *route.Routing, threads int) {
	p.job, p.earlier, p.parts, p.cells, p.inputRows = j, p.earlier[:0], p.parts[:0], p.cells[:0], 0
	p.threads = threads
	w, x, previous := j.Node.Src[0], j.Node.Src[1], p.own.kernel
	if j.Role == graph.Dense {
		p.own = p.newFactor(kernel.ForDense(w, x), w, x.Rows())
	} else {
		p.own = p.expertFactor(w, routing)
	}
	p.own.inputs = p.inputs.Reserve(x.Rows() * p.own.inputBytes)
	switch {
	case j.Chain != nil:
		p.startChain(routing)
	case j.SameInput && p.own.kernel == previous:
	case x.Rows() == 1:
		p.own.quantize(x, 0)
	default:
		p.inputRows = int32(x.Rows())
		p.nextInput.Store(0)
		p.inputsDone.Store(0)
	}
	if j.Role == graph.Dense {
		p.shareRows()
	} else {
		p.listExperts(routing)
	}
}

func (p *Product) expertFactor(w *llama.Tensor, routing *route.Routing) factor {
	if p.Kernels {
		return p.newFactor(kernel.ForExperts(w.Type, routing.Most), w, routing.Most)
	}
	return p.newFactor(kernel.Reference(w.Type), w, routing.Most)
}

// newFactor sizes a piece of work: small enough that threads finish together and
// the disk is polled often, large enough to pay for the call.
func (p *Product) newFactor(k kernel.Kernel, w *llama.Tensor, cells int) factor {
	const piecesPerThread = 8
	bytes, cols := min(max(96<<10, int(w.NE[1]*w.NB[1])/p.threads/piecesPerThread), 384<<10), int(w.NE[0])
	if k == kernel.Reference(w.Type) || cells > 1 {
		bytes = 128 << 10
	}
	step := offheap.RoundUp(max(1, bytes/int(w.NB[1])), kernel.RowGroup)
	return factor{kernel: k, cols: cols, rows: int(w.NE[1]), step: step, inputBytes: k.InputBytes(cols)}
}

func (f *factor) input(row int) unsafe.Pointer { return unsafe.Add(f.inputs, row*f.inputBytes) }

func (f *factor) quantize(x *llama.Tensor, row int) {
	f.kernel.Quantize(f.input(row), (*float32)(x.Row(row%int(x.NE[1]), row/int(x.NE[1]))), f.cols)
}

// startChain quantises the token for the earlier products. That comes first, as the job's output may have the token's memory.
func (p *Product) startChain(routing *route.Routing) {
	chain := p.job.Chain
	x, size := chain.Products[0].Src[1], chain.Bytes
	for _, node := range chain.Products {
		f := p.expertFactor(node.Src[0], routing)
		p.earlier, size = append(p.earlier, f), size+x.Rows()*f.inputBytes
	}
	room := unsafe.Add(p.scratch.Reserve(size), chain.Bytes)
	for i := range p.earlier {
		f := &p.earlier[i]
		if i > 0 && f.kernel == p.earlier[0].kernel {
			f.inputs = p.earlier[0].inputs
			continue
		}
		f.inputs, room = room, unsafe.Add(room, x.Rows()*f.inputBytes)
		for row := range x.Rows() {
			f.quantize(x, row)
		}
	}
}

// shareOf returns how many rows of a dense matrix each thread starts on.
func shareOf(w *llama.Tensor, threads int) int {
	return offheap.RoundUp((int(w.NE[1])+threads-1)/threads, kernel.LeastRows(w.Type))
}

// FirstWeights returns the weights that a thread will begin a job with, if they are known before it is prepared.
func FirstWeights(j *graph.Job, thread, threads int) []byte {
	if j.Role != graph.Dense || !j.Multiplies() {
		return nil
	}
	w := j.Node.Src[0]
	rows := int(w.NE[1])
	share := shareOf(w, threads)
	from := startOf(thread, threads, (rows+share-1)/share) * share
	return unsafe.Slice((*byte)(w.Row(from, 0)), min(share, rows-from)*int(w.NB[1]))
}

func (p *Product) shareRows() {
	node, rows := p.job.Node, p.own.rows
	for i := range node.Src[1].Rows() {
		p.cells = append(p.cells, kernel.Cell{In: p.own.input(i), Out: node.Row(i, 0)})
	}
	share := shareOf(node.Src[0], p.threads)
	for from := 0; from < rows; from += share {
		p.parts = append(p.parts, part{factor: &p.own, weights: node.Src[0].Data, cells: p.cells, end: int32(min(rows, from+share))})
		p.parts[len(p.parts)-1].next.Store(int32(from))
	}
}

func (p *Product) listExperts(routing *route.Routing) {
	node, earlier := p.job.Node, len(p.earlier)
	for _, c := range routing.Skipped { // their weight is zero, which would not hide a NaN
		clear(unsafe.Slice((*float32)(node.Row(int(c.Rank), int(c.Token))), p.own.rows))
	}
	p.parts = slices.Grow(p.parts, len(routing.Experts)*(earlier+1))[:len(routing.Experts)*(earlier+1)]
	for i, expert := range routing.Experts {
		parts := p.parts[i*(earlier+1):]
		last := &parts[earlier]
		p.setPart(last, &p.own, node, expert, routing.Choices[expert])
		last.unfed.Store(int32(earlier))
		last.blocked.Store(earlier > 0)
		for k := range earlier {
			p.setPart(&parts[k], &p.earlier[k], p.job.Chain.Products[k], expert, routing.Choices[expert])
			parts[k].feeds = last
		}
	}
}

func (p *Product) setPart(t *part, f *factor, node *llama.Tensor, expert int, choices []route.Choice) {
	first, perToken := len(p.cells), int(node.Src[1].NE[1]) // 1 when a token's experts share their input
	for _, c := range choices {
		token, rank := int(c.Token), int(c.Rank)
		cell := kernel.Cell{In: f.input(token*perToken + rank%perToken), Out: node.Row(rank, token)}
		if node != p.job.Node {
			cell.Out = p.job.Chain.Row(p.scratch.Reserve(0), node, rank)
		}
		p.cells = append(p.cells, cell)
	}
	*t = part{factor: f, key: p.Cache.Key(p.Banks[node.Src[0]], expert), cells: p.cells[first:], choices: choices, end: int32(f.rows)}
}
