// Package gguf writes GGUF files, a tensor at a time. It needs llama.cpp loaded, for the sizes of types.
package gguf

import (
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/bigmoe/bigmoe/internal/llama"
)

// File describes a model to write.
type File struct {
	Metadata []Key
	Tensors  []Tensor
	Shards   int // files of about equal size; 0 means 1
}

// Key is one item of metadata. Value is a string, bool, float32, uint16, uint32 or int32, or a
// slice of one of these. llama.cpp is strict about which.
type Key struct {
	Name  string
	Value any
}

// The kinds of token in tokenizer.ggml.token_type.
const (
	TokenNormal  int32 = 1
	TokenUnknown int32 = 2
	TokenControl int32 = 3
	TokenByte    int32 = 6
)

// Tensor describes a tensor and produces its bytes.
type Tensor struct {
	Name  string
	Type  llama.Type
	Shape []int // the length of a row comes first
	// Fill writes exactly Size bytes. Tensors are filled one after another, in order.
	Fill func(io.Writer) error
}

// Rows returns the number of rows.
func (t Tensor) Rows() int {
	rows := 1
	for _, n := range t.Shape[1:] {
		rows *= n
	}
	return rows
}

// Size returns the size of the tensor's data.
func (t Tensor) Size() int64 { return int64(t.Rows()) * int64(t.Type.RowBytes(t.Shape[0])) }

// Size returns the size of all the shards together.
func (f File) Size() (size int64) {
	for _, s := range f.layOut() {
		size += s.size
	}
	return size
}

// Offsets returns where each tensor will start in its shard.
func (f File) Offsets() (offsets []int64) {
	for _, s := range f.layOut() {
		at := int64(len(s.header))
		for _, t := range s.tensors {
			offsets = append(offsets, at)
			at += aligned(t.Size())
		}
	}
	return offsets
}

const (
	version   = 3
	alignment = 32
)

func aligned(n int64) int64 { return (n + alignment - 1) &^ (alignment - 1) }

type shard struct {
	header  []byte
	tensors []Tensor
	size    int64
}

func (f File) layOut() []shard {
	shards := make([]shard, max(f.Shards, 1))
	var total, before int64
	for _, t := range f.Tensors {
		total += t.Size()
	}
	for _, t := range f.Tensors {
		s := &shards[before*int64(len(shards))/(total+1)]
		s.tensors = append(s.tensors, t)
		s.size += aligned(t.Size())
		before += t.Size()
	}
	for i := range shards {
		s := &shards[i]
		s.header = encodeHeader(f.shardMetadata(i), s.tensors)
		s.size += int64(len(s.header))
	}
	return shards
}

// shardMetadata repeats the general keys in later shards, so that a stray shard says whose it is.
func (f File) shardMetadata(i int) (keys []Key) {
	for _, k := range f.Metadata {
		if i == 0 || strings.HasPrefix(k.Name, "general.") {
			keys = append(keys, k)
		}
	}
	if f.Shards > 1 {
		keys = append(keys, Key{"split.no", uint16(i)}, Key{"split.count", uint16(f.Shards)}, Key{"split.tensors.count", int32(len(f.Tensors))})
	}
	return keys
}

// valueTypes holds the numbers that the format gives to the types of metadata.
var valueTypes = map[reflect.Kind]uint32{
	reflect.Uint16: 2, reflect.Uint32: 4, reflect.Int32: 5, reflect.Float32: 6,
	reflect.Bool: 7, reflect.String: 8, reflect.Slice: 9,
}

func valueType(t reflect.Type) uint32 {
	number, ok := valueTypes[t.Kind()]
	if !ok {
		panic(fmt.Sprintf("gguf: metadata cannot be of type %v", t))
	}
	return number
}

func encodeHeader(keys []Key, tensors []Tensor) []byte {
	b := encode([]byte("GGUF"), uint32(version), uint64(len(tensors)), uint64(len(keys)))
	for _, k := range keys {
		v := reflect.ValueOf(k.Value)
		b = encode(b, k.Name, valueType(v.Type()))
		if v.Kind() == reflect.Slice {
			b = encode(b, valueType(v.Type().Elem()), uint64(v.Len()))
		}
		b = encode(b, k.Value)
	}
	var offset int64
	for _, t := range tensors {
		b = encode(b, t.Name, uint32(len(t.Shape)))
		for _, n := range t.Shape {
			b = encode(b, uint64(n))
		}
		b = encode(b, int32(t.Type), offset)
		offset += aligned(t.Size())
	}
	return append(b, make([]byte, -len(b)&(alignment-1))...)
}

func encode(b []byte, values ...any) []byte {
	for _, value := range values {
		switch v := value.(type) {
		case string:
			b = appendString(b, v)
		case []string:
			for _, s := range v {
				b = appendString(b, s)
			}
		default:
			var err error
			if b, err = binary.Append(b, binary.LittleEndian, v); err != nil {
				panic(err)
			}
		}
	}
	return b
}

func appendString(b []byte, s string) []byte {
	return append(binary.LittleEndian.AppendUint64(b, uint64(len(s))), s...)
}
