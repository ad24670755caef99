package synth

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/bigmoe/bigmoe/internal/llama"
)

var le = binary.LittleEndian

// weights is a seeded source of random weights.
type weights struct {
	bits  *rand.PCG
	rng   *rand.Rand // draws on bits
	pools map[poolKey][][]byte
}

type poolKey struct {
	t   llama.Type
	std float64
}

func newWeights(seed uint64) *weights {
	bits := rand.NewPCG(seed, 0)
	return &weights{bits: bits, rng: rand.New(bits), pools: map[poolKey][][]byte{}}
}

func (w *weights) noise(b []byte) {
	for ; len(b) >= 8; b = b[8:] {
		le.PutUint64(b, w.bits.Uint64())
	}
	for i := range b {
		b[i] = byte(w.bits.Uint64())
	}
}

func (w *weights) normal(mean, std float64, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(mean + std*w.rng.NormFloat64())
	}
	return values
}

func (w *weights) floats(mean, std float64, n int) []byte {
	return llama.F32.Quantize(w.normal(mean, std, n), n)
}

// latticeSpread holds the types whose quantisers take seconds to start. A block of theirs is a
// 16-bit scale followed by any bits at all; random bits give weights of about this many scales.
var latticeSpread = map[llama.Type]float64{
	llama.IQ2_XXS: 50, llama.IQ2_XS: 50, llama.IQ2_S: 50, llama.IQ3_XXS: 140, llama.IQ3_S: 140,
}

// row returns width new weights of type t.
func (w *weights) row(t llama.Type, std float64) []byte {
	spread, lattice := latticeSpread[t]
	if !lattice {
		return t.Quantize(w.normal(0, std, width), width)
	}
	block := make([]byte, t.RowBytes(width))
	le.PutUint16(block, half(std/spread))
	w.noise(block[2:])
	return block
}

// pooledRow returns one of a few hundred rows, since quantising every row would take seconds.
func (w *weights) pooledRow(t llama.Type, std float64) []byte {
	key := poolKey{t, std}
	pool := w.pools[key]
	if pool == nil {
		pool = make([][]byte, 2*width)
		for i := range pool {
			pool[i] = w.row(t, std)
		}
		w.pools[key] = pool
	}
	return pool[w.rng.IntN(len(pool))]
}

// half encodes a number in 16 bits.
func half(f float64) uint16 { return le.Uint16(llama.F16.Quantize([]float32{float32(f)}, 1)) }
