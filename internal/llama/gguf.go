package llama

import "unsafe"

// Header is what a GGUF file says of itself. ggml does not check it against the file's size.
type Header struct {
	// Values holds the metadata that is not an array, as string, int64, float64 or bool.
	Values  map[string]any
	Tensors []TensorInfo
}

// TensorInfo locates a tensor in its file.
type TensorInfo struct {
	Name         string
	Type         Type
	Shape        [4]int64
	Offset, Size int64 // from the start of the file
}

// ReadHeader parses a GGUF header with ggml's own reader.
func ReadHeader(path string) (Header, error) {
	file, err := explained(func() uintptr { return c.ggufOpen(path, ggufParams{noAlloc: true}) })
	if err != nil {
		return Header{}, err
	}
	defer c.ggufFree(file)
	h := Header{Values: map[string]any{}}
	for i := range c.ggufKeys(file) {
		if value := ggufValue(file, i); value != nil {
			h.Values[c.ggufKey(file, i)] = value
		}
	}
	for i := range c.ggufTensors(file) {
		h.Tensors = append(h.Tensors, TensorInfo{
			Name: c.ggufTensorName(file, i), Type: c.ggufTensorType(file, i), Shape: *c.ggufTensorShape(file, i),
			Offset: c.ggufDataOffset(file) + c.ggufTensorOffset(file, i), Size: c.ggufTensorSize(file, i),
		})
	}
	return h, nil
}

const ggufTypeString = 8

// ggufScalars decodes a value by the number that the format gives its type.
var ggufScalars = map[int32]func(unsafe.Pointer) any{
	0: integer[uint8], 1: integer[int8], 2: integer[uint16], 3: integer[int16],
	4: integer[uint32], 5: integer[int32], 10: integer[uint64], 11: integer[int64],
	6:  func(p unsafe.Pointer) any { return float64(*(*float32)(p)) },
	12: func(p unsafe.Pointer) any { return *(*float64)(p) },
	7:  func(p unsafe.Pointer) any { return *(*byte)(p) != 0 },
}

func integer[T uint8 | int8 | uint16 | int16 | uint32 | int32 | uint64 | int64](p unsafe.Pointer) any {
	return int64(*(*T)(p))
}

func ggufValue(file uintptr, i int64) any {
	kind := c.ggufKeyType(file, i)
	if kind == ggufTypeString {
		return c.ggufString(file, i)
	}
	if decode := ggufScalars[kind]; decode != nil {
		return decode(c.ggufScalar(file, i))
	}
	return nil
}
