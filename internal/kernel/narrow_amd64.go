package kernel

import (
	"math"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// narrow is the kernel for a type with blocks of 32 weights. ggml keeps eight
// float sums for each row and cell however many cells there are, so tiles with
// a row in each lane would save little. Cells share the decoding instead.
//
// Its input is a narrowInput for each block, and then each block's scale as a float32.
type narrow struct {
	t    llama.Type
	set  *instructionSet
	bias int // added to the quants to make them unsigned
	// multiply takes one cell or sharedCells, and writes at offset outAt of their outputs.
	multiply func(cells []Cell, weights unsafe.Pointer, blocks, rows, outAt int, fp4 *fp4Tables)
}

const (
	narrowLen   = 32
	sharedCells = 4
	// passBytes of weights stay in the second-level cache while the cells take turns.
	passBytes = 128 << 10
)

// narrowInput holds the quants of ggml's Q8_0 block.
type narrowInput struct {
	Q      [narrowLen]int8
	Unbias [8]int32 // -bias times the sum of each four quants
}

// fp4Tables decode MXFP4, whose elements are E2M1 floats and whose scales are powers of two.
type fp4Tables struct {
	Values [16]uint8    // doubled to be whole, and biased
	Scales [256]float32 // halved to match
}

const fp4Bias = 12

var fp4 = func() (t fp4Tables) {
	for code := range 8 {
		value := code & 1
		if exponent := code >> 1; exponent > 0 {
			value = (2 + value) << (exponent - 1)
		}
		t.Values[code], t.Values[8+code] = uint8(fp4Bias+value), uint8(fp4Bias-value)
	}
	for exponent := range t.Scales {
		t.Scales[exponent] = float32(math.Ldexp(0.5, exponent-127))
	}
	return t
}()

func (k *narrow) String() string { return k.t.String() + " " + k.set.name }

// declines reports rows that are left to ggml, which adds MXFP4 blocks in pairs and an odd one in another way.
func (k *narrow) declines(cols int) bool { return k.t == llama.MXFP4 && cols%(2*narrowLen) != 0 }

func (k *narrow) InputBytes(cols int) int {
	if k.declines(cols) {
		return reference(k.t).InputBytes(cols)
	}
	return offheap.RoundUp(cols/narrowLen*int(unsafe.Sizeof(narrowInput{})+4), 64)
}

func (k *narrow) Quantize(out unsafe.Pointer, in *float32, cols int) {
	if k.declines(cols) {
		reference(k.t).Quantize(out, in, cols)
		return
	}
	quantizeNarrow(out, in, cols/narrowLen, k.bias)
}

func (k *narrow) Multiply(w *Workspace, m Matrix, cells []Cell) {
	if k.declines(m.Cols) {
		reference(k.t).Multiply(w, m, cells)
		return
	}
	stride := k.t.RowBytes(m.Cols)
	startPrefetch(unsafe.Add(m.Data, m.From*stride))
	step := offheap.RoundUp(passBytes/stride+1, 2)
	for row := m.From; row < m.To; row += step {
		for rest := cells; len(rest) > 0; {
			n := 1
			if len(rest) >= sharedCells {
				n = sharedCells
			}
			k.multiply(rest[:n], unsafe.Add(m.Data, row*stride), m.Cols/narrowLen, min(step, m.To-row), 4*row, &fp4)
			rest = rest[n:]
		}
	}
}
