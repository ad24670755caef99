//nolint:unused // C structs keep every field, for their layout
package llama

import "unsafe"

// Everything that depends on llama.cpp's version stands in this file.
// TestLayoutMatchesHeaders compares it with the headers and prints the right row.

// A release gives the offsets of the parameters that we set. The rest of each
// struct keeps the library's defaults and needs no name here.
type release struct {
	llama, ggml    string
	commit         string // upstream's own builds of a release call themselves "-dev", as do later ones
	model, context offsets
}

type offsets map[string]uintptr

var releases = []release{{
	llama: "0.7.0", ggml: "0.27.0", commit: "620d222",
	model: offsets{
		"devices": 0, "tensor_buft_overrides": 8, "n_gpu_layers": 16, "load_mode": 24, "lazy_mode": 28,
		"kv_overrides": 64, "use_extra_bufts": 74,
	},
	context: offsets{
		"n_ctx": 0, "n_batch": 4, "n_ubatch": 8, "n_outputs_max": 20, "n_threads": 28, "n_threads_batch": 32,
		"cb_eval": 88, "cb_eval_user_data": 96, "type_k": 104, "type_v": 108, "abort_callback": 120, "abort_callback_data": 128, "swa_full": 140,
	},
}}

// Versions lists the llama.cpp versions whose layout is known, newest first.
func Versions() []string {
	var versions []string
	for _, r := range releases {
		versions = append(versions, r.llama)
	}
	return versions
}

// params holds llama_model_params or llama_context_params. Every ABI passes a
// struct of this size through memory, so spare words at its end are harmless.
type params struct{ words [24]uint64 }

func set[T any](p *params, fields offsets, name string, value T) {
	offset, known := fields[name]
	if !known {
		panic("llama: no offset for " + name)
	}
	*(*T)(unsafe.Add(unsafe.Pointer(&p.words), offset)) = value
}

// Tensor is struct ggml_tensor.
type Tensor struct {
	Type     Type
	buffer   uintptr
	NE       [4]int64 // elements in each dimension
	NB       [4]int64 // stride of each dimension, in bytes
	Op       Op
	opParams [16]int32
	flags    int32
	Src      [10]*Tensor
	ViewSrc  *Tensor
	ViewOffs int64
	Data     unsafe.Pointer
	name     [64]byte
	extra    uintptr
	padding  [8]byte
}

// batch is struct llama_batch.
type batch struct {
	nTokens                  int32
	token                    *Token
	embd, pos, nSeqID, seqID uintptr
	logits                   *int8
}

// tokenData is struct llama_token_data.
type tokenData struct {
	id       Token
	logit, p float32
}

// tokenDataArray is struct llama_token_data_array.
type tokenDataArray struct {
	data     *tokenData
	size     uintptr
	selected int64
	sorted   bool
}

// bufferOverride is struct llama_model_tensor_buft_override.
type bufferOverride struct {
	pattern *byte
	buft    *bufferType
}

// valueOverride is struct llama_model_kv_override. Its zero tag is an integer.
type valueOverride struct {
	tag    int32
	key    [128]byte
	valI64 int64
	_      [120]byte
}

// initParams is struct ggml_init_params.
type initParams struct {
	memSize, memBuffer uintptr
	noAlloc            bool
}

// ggufParams is struct gguf_init_params.
type ggufParams struct {
	noAlloc bool
	ctx     uintptr
}

// cpuTraits is struct ggml_type_traits_cpu.
type cpuTraits struct {
	fromFloat, vecDot uintptr
	vecDotType        Type
	nrows             int64
}

// bufferType is struct ggml_backend_buffer_type of ggml's plug-in interface,
// version 3. No installed header has it; every load exercises it.
type bufferType struct {
	getName, allocBuffer, allocBufferN, getAlignment uintptr
	getMaxSize, getAllocSize, getAllocSizeN, isHost  uintptr
	device, context                                  uintptr
}

// bufferCalls is the start of struct ggml_backend_buffer, of the same interface.
type bufferCalls struct {
	free, getBase, initTensor, memsetTensor, setTensor, getTensor uintptr
	setTensor2D, getTensor2D, copyTensor, clear, reset            uintptr
	buft                                                          *bufferType
}

// customParams is what ggml_custom_4d writes to a node's op_params.
type customParams struct {
	fun      uintptr
	nTasks   int32
	userData uintptr
}

const (
	flagCompute = 16 // GGML_TENSOR_FLAG_COMPUTE

	loadModeNone = 0 // LLAMA_LOAD_MODE_NONE
	loadModeMmap = 1 // LLAMA_LOAD_MODE_MMAP
	lazyModeOff  = 0 // LLAMA_LAZY_MODE_OFF

	deviceCPU = 0 // GGML_BACKEND_DEVICE_TYPE_CPU
	logError  = 4 // GGML_LOG_LEVEL_ERROR

	attrUnknown     = 1 << 0 // LLAMA_TOKEN_ATTR_UNKNOWN
	attrControl     = 1 << 3 // LLAMA_TOKEN_ATTR_CONTROL
	attrUserDefined = 1 << 4 // LLAMA_TOKEN_ATTR_USER_DEFINED

	statePartialOnly = 1 // LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
)
