package demo

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
)

var errLayout = errors.New("the hub did not send the expected safetensors file")

// readOrder reads a safetensors header and returns the names of the tensors in the order in which
// their bytes follow. The file's hash is not known yet, so the header is believed only if it lists
// exactly the wanted shapes, in BF16, filling the rest of size.
func readOrder(r io.Reader, size int64, want map[string][]int) ([]string, error) {
	const maxHeader = 1 << 20
	var length uint64
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	if length > uint64(min(maxHeader, size-8)) {
		return nil, errLayout
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return nil, err
	}
	var entries map[string]struct {
		Dtype   string
		Shape   []int
		Offsets [2]int64 `json:"data_offsets"`
	}
	if err := json.Unmarshal(text, &entries); err != nil {
		return nil, errLayout
	}
	names := slices.SortedFunc(maps.Keys(want), func(a, b string) int { return cmp.Compare(entries[a].Offsets[0], entries[b].Offsets[0]) })
	var at int64
	for _, name := range names {
		entry, bytes := entries[name], int64(2)
		for _, n := range want[name] {
			bytes *= int64(n)
		}
		if entry.Dtype != "BF16" || !slices.Equal(entry.Shape, want[name]) || entry.Offsets != [2]int64{at, at + bytes} {
			return nil, fmt.Errorf("%w: see %s", errLayout, name)
		}
		at += bytes
	}
	if 8+int64(length)+at != size {
		return nil, errLayout
	}
	return names, nil
}

// bf16Reader reads BF16 numbers as float32.
type bf16Reader struct {
	r      io.Reader
	raw    []byte
	values []float32
}

// next returns n numbers, valid until the next call.
func (b *bf16Reader) next(n int) ([]float32, error) {
	b.raw, b.values = slices.Grow(b.raw[:0], 2*n)[:2*n], slices.Grow(b.values[:0], n)[:n]
	if _, err := io.ReadFull(b.r, b.raw); err != nil {
		return nil, err
	}
	for i := range b.values {
		b.values[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(b.raw[2*i:])) << 16)
	}
	return b.values, nil
}
