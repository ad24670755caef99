package llama

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"unsafe"
)

// Op is a graph operation.
type Op int32

// Op numbers move between releases, so Load finds them by name.
var (
	OpNone, OpView, OpReshape, opPermute, opTranspose, OpGetRows, OpSetRows, OpConcat, OpCopy, OpContiguous, opCustom Op
	OpAdd, OpAddID, OpMul, OpDivide, OpSquare, OpScale, OpClamp, OpUnary, OpGLU                                       Op
	OpNorm, OpRMSNorm, OpL2Norm, OpSumRows, OpSoftMax, OpArgsort, OpRope                                              Op
	OpMulMat, OpMulMatID, OpAttention, OpDeltaNet, OpConvolve                                                         Op
)

var unaryExp int32

// ggml neither checks an index into its tables of names nor tells their length, so a search ends at these.
const lastOp, lastUnaryOp = "GLU", "TRUNC"

func findOps() error {
	ops := map[string]*Op{
		"NONE": &OpNone, "ADD": &OpAdd, "MUL": &OpMul, "SCALE": &OpScale, "NORM": &OpNorm, "RMS_NORM": &OpRMSNorm,
		"MUL_MAT": &OpMulMat, "MUL_MAT_ID": &OpMulMatID, "GET_ROWS": &OpGetRows, "SET_ROWS": &OpSetRows, "RESHAPE": &OpReshape,
		"SOFT_MAX": &OpSoftMax, "ARGSORT": &OpArgsort, "FLASH_ATTN_EXT": &OpAttention, "UNARY": &OpUnary, "CUSTOM": &opCustom,
		"GATED_DELTA_NET": &OpDeltaNet, "SSM_CONV": &OpConvolve, "CONCAT": &OpConcat, "CPY": &OpCopy,
		"VIEW": &OpView, "ADD_ID": &OpAddID, "SQR": &OpSquare, "CLAMP": &OpClamp, "GLU": &OpGLU, "DIV": &OpDivide,
		"PERMUTE": &opPermute, "TRANSPOSE": &opTranspose, "CONT": &OpContiguous, "L2_NORM": &OpL2Norm, "SUM_ROWS": &OpSumRows, "ROPE": &OpRope,
	}
	return errors.Join(findNames(c.opName, lastOp, ops), findNames(c.unaryName, lastUnaryOp, map[string]*int32{"EXP": &unaryExp}))
}

// findNames numbers the wanted names of one of those tables.
func findNames[T ~int32](nameOf func(T) string, last string, wanted map[string]*T) error {
	for i := T(0); len(wanted) > 0; i++ {
		name := nameOf(i)
		if target := wanted[name]; target != nil {
			*target = i
			delete(wanted, name)
		}
		if name == last && len(wanted) > 0 {
			return Mismatch("ggml has no operation %s", strings.Join(slices.Sorted(maps.Keys(wanted)), " or "))
		}
	}
	return nil
}

func (op Op) String() string { return c.opName(op) }

// Name returns the tensor's name, which for a weight is its name in the file.
func (t *Tensor) Name() string {
	name, _, _ := bytes.Cut(t.name[:], []byte{0})
	return string(name)
}

// Base returns the tensor that owns t's memory.
func (t *Tensor) Base() *Tensor {
	if t.ViewSrc != nil {
		return t.ViewSrc
	}
	return t
}

// Rows returns the product of every dimension but the first.
func (t *Tensor) Rows() int { return int(t.NE[1] * t.NE[2] * t.NE[3]) }

// Bytes returns the distance from the tensor's first byte to the end of its last.
func (t *Tensor) Bytes() int64 {
	if t.NE[0] == 0 || t.Rows() == 0 {
		return 0
	}
	size := (t.NE[0]/int64(t.Type.BlockLen())-1)*t.NB[0] + int64(t.Type.RowBytes(t.Type.BlockLen()))
	for i := 1; i < len(t.NE); i++ {
		size += (t.NE[i] - 1) * t.NB[i]
	}
	return size
}

// Contiguous reports whether the tensor's elements lie in order, with nothing between them.
func (t *Tensor) Contiguous() bool {
	if t.NB[0] != int64(t.Type.RowBytes(t.Type.BlockLen())) {
		return false
	}
	size := int64(t.Type.RowBytes(int(t.NE[0])))
	for i := 1; i < len(t.NE); i++ {
		if t.NE[i] > 1 && t.NB[i] != size {
			return false
		}
		size *= t.NE[i]
	}
	return true
}

// Row returns the address of a row.
func (t *Tensor) Row(i1, i2 int) unsafe.Pointer {
	return unsafe.Add(t.Data, int64(i1)*t.NB[1]+int64(i2)*t.NB[2])
}

// Int returns an element of an I32 tensor, which may be a strided view.
func (t *Tensor) Int(i0, i1 int) int {
	return int(*(*int32)(unsafe.Add(t.Row(i1, 0), int64(i0)*t.NB[0])))
}

// OnlyViews reports whether the node gives its source's memory another shape, and does nothing.
func (t *Tensor) OnlyViews() bool { return t.Op == OpView || t.Op == OpReshape || t.Reorders() }

// Reorders reports whether the node is a view with its source's dimensions in another order.
func (t *Tensor) Reorders() bool { return t.Op == opPermute || t.Op == opTranspose }

// Computed reports whether ggml will run the node; graphs carry branches that it skips.
func (t *Tensor) Computed() bool { return t.flags&flagCompute != 0 }

// Skip makes ggml leave the node's memory as it is.
func (t *Tensor) Skip() { t.flags &^= flagCompute }

// Resume undoes Skip.
func (t *Tensor) Resume() { t.flags |= flagCompute }

// IsPlainProduct reports whether a MUL_MAT or MUL_MAT_ID asks for nothing but the product. It may name
// precisions, in parameters 0 and 3, which the CPU ignores.
func (t *Tensor) IsPlainProduct() bool {
	sources := 2
	if t.Op == OpMulMatID {
		sources = 3
	}
	return t.opParams[1] == 0 && t.opParams[2] == 0 && t.UsesOnly(sources, 4)
}

// UsesOnly reports whether a node has no more than so many sources and parameters. Releases give operations
// more of both, which only some models use, so no proof would show that we had ignored them.
func (t *Tensor) UsesOnly(sources, params int) bool {
	return !slices.ContainsFunc(t.Src[sources:], func(s *Tensor) bool { return s != nil }) &&
		!slices.ContainsFunc(t.opParams[params:], func(p int32) bool { return p != 0 })
}

// AttentionScale returns what a FLASH_ATTN_EXT multiplies its scores by, and
// whether that is all it does to them: no ALiBi slopes, no soft cap, and no list of rows to attend to.
func (t *Tensor) AttentionScale() (scale float32, plain bool) {
	return math.Float32frombits(uint32(t.opParams[0])), t.opParams[1] == 0 && t.opParams[2] == 0 && t.UsesOnly(5, 5)
}

// SetAttentionScale makes t a plain FLASH_ATTN_EXT.
func (t *Tensor) SetAttentionScale(scale float32) {
	t.SetOp(OpAttention, int32(math.Float32bits(scale)))
}

// Param returns one of the numbers that say how the node's operation is done.
func (t *Tensor) Param(i int) int32 { return t.opParams[i] }

// SetOp makes t a node whose operation has one parameter.
func (t *Tensor) SetOp(op Op, param int32) { t.Op, t.opParams = op, [16]int32{param} }

// Buffer identifies the allocation that holds the tensor.
func (t *Tensor) Buffer() Buffer { return Buffer(t.buffer) }

// A Buffer is one of ggml's allocations.
type Buffer uintptr

// Size returns the allocation's size in bytes.
func (b Buffer) Size() int64 { return int64(c.bufferSize(uintptr(b))) }

// Matrix describes rows of cols elements, stride bytes apart.
func Matrix(t Type, data unsafe.Pointer, cols, rows, stride int) Tensor {
	all := int64(rows * stride)
	return Tensor{
		Type: t, Data: data, flags: flagCompute,
		NE: [4]int64{int64(cols), int64(rows), 1, 1},
		NB: [4]int64{int64(t.RowBytes(t.BlockLen())), int64(stride), all, all},
	}
}
