package llama

import "unsafe"

// c holds the bound functions. Those kept as addresses are handed to C, or are
// called often enough that purego's reflection would show.
var c struct {
	backendInit func()
	logSet      func(callback, user uintptr)

	modelParams    func() params
	modelLoad      func(paths **byte, n uintptr, p params) uintptr
	modelFree      func(model uintptr)
	modelVocab     func(model uintptr) uintptr
	modelContext   func(model uintptr) int32
	modelWindow    func(model uintptr) int32
	modelRecurrent func(model uintptr) bool
	modelHybrid    func(model uintptr) bool
	modelEncoder   func(model uintptr) bool
	modelTemplate  func(model, name uintptr) string

	vocabType     func(vocab uintptr) int32
	vocabSize     func(vocab uintptr) int32
	vocabText     func(vocab uintptr, t Token) string
	vocabAttr     uintptr
	vocabEnds     func(vocab uintptr, t Token) bool
	vocabBOS      func(vocab uintptr) Token
	vocabEOS      func(vocab uintptr) Token
	vocabAddBOS   func(vocab uintptr) bool
	vocabSuppress func(vocab uintptr, n *int32) *Token
	tokenize      func(vocab uintptr, text *byte, n int32, out *Token, room int32, addSpecial, parseSpecial bool) int32
	piece         func(vocab uintptr, t Token, out *byte, room, lstrip int32, special bool) int32

	contextParams func() params
	contextNew    func(model uintptr, p params) uintptr
	contextFree   func(ctx uintptr)
	decode        func(ctx uintptr, b batch) int32
	logits        func(ctx uintptr, i int32) *float32
	memory        func(ctx uintptr) uintptr
	memoryClear   func(memory uintptr, data bool)
	memoryRemove  func(memory uintptr, seq, from, to int32) bool
	stateSize     func(ctx uintptr, seq int32, flags uint32) uintptr
	stateGet      func(ctx uintptr, out *byte, size uintptr, seq int32, flags uint32) uintptr
	stateSet      func(ctx uintptr, in *byte, size uintptr, seq int32, flags uint32) uintptr
	stateSave     func(ctx uintptr, path string, seq int32, tokens *Token, n uintptr) uintptr
	stateLoad     func(ctx uintptr, path string, seq int32, tokens *Token, room uintptr, n *uintptr) uintptr

	samplerGreedy    func() uintptr
	samplerDraw      func(seed uint32) uintptr
	samplerTopK      func(k int32) uintptr
	samplerTopP      func(p float32, keep uintptr) uintptr
	samplerMinP      func(p float32, keep uintptr) uintptr
	samplerTemp      func(t float32) uintptr
	samplerPenalties func(vocab, lastN int32, repeat, frequency, presence float32) uintptr
	samplerApply     func(sampler uintptr, candidates *tokenDataArray)
	samplerAccept    func(sampler uintptr, t Token)
	samplerFree      func(sampler uintptr)

	ggmlInit     func(p initParams) uintptr
	ggmlFree     func(ctx uintptr)
	getNoAlloc   uintptr
	setNoAlloc   func(ctx uintptr, on bool)
	opName       func(op Op) string
	unaryName    func(op int32) string
	typeName     func(t Type) string
	typeSize     func(t Type) uintptr
	blockLen     func(t Type) int64
	quantize     func(t Type, in *float32, out *byte, start, rows, cols int64, importance *float32) uintptr
	needsWeights func(t Type) bool
	graphNew     func(ctx, size uintptr, grads bool) uintptr
	graphClear   uintptr
	graphAdd     uintptr
	graphCompute uintptr
	register     func(backend uintptr)
	unload       func(backend uintptr)
	registered   func() int
	registeredAt func(i int) uintptr
	backendOf    func(device uintptr) uintptr
	backendFree  func(backend uintptr)
	deviceByType func(kind int32) uintptr
	bufferAt     func(base unsafe.Pointer, size uintptr) uintptr
	bufferSize   func(buffer uintptr) uintptr

	cpuInit       func()
	cpuBackend    func() uintptr
	cpuSetThreads func(backend uintptr, n int32)
	cpuTraits     func(t Type) *cpuTraits

	ggufOpen         func(path string, p ggufParams) uintptr
	ggufFree         func(file uintptr)
	ggufDataOffset   func(file uintptr) int64
	ggufKeys         func(file uintptr) int64
	ggufKey          func(file uintptr, i int64) string
	ggufKeyType      func(file uintptr, i int64) int32
	ggufString       func(file uintptr, i int64) string
	ggufScalar       func(file uintptr, i int64) unsafe.Pointer
	ggufTensors      func(file uintptr) int64
	ggufTensorName   func(file uintptr, i int64) string
	ggufTensorShape  func(file uintptr, i int64) *[4]int64
	ggufTensorType   func(file uintptr, i int64) Type
	ggufTensorOffset func(file uintptr, i int64) int64
	ggufTensorSize   func(file uintptr, i int64) int64
}

func symbols() map[string]any {
	return map[string]any{
		"llama_backend_init": &c.backendInit,
		"llama_log_set":      &c.logSet,

		"llama_model_default_params":   &c.modelParams,
		"llama_model_load_from_splits": &c.modelLoad,
		"llama_model_free":             &c.modelFree,
		"llama_model_get_vocab":        &c.modelVocab,
		"llama_model_n_ctx_train":      &c.modelContext,
		"llama_model_n_swa":            &c.modelWindow,
		"llama_model_is_recurrent":     &c.modelRecurrent,
		"llama_model_is_hybrid":        &c.modelHybrid,
		"llama_model_has_encoder":      &c.modelEncoder,
		"llama_model_chat_template":    &c.modelTemplate,

		"llama_vocab_type":                &c.vocabType,
		"llama_vocab_n_tokens":            &c.vocabSize,
		"llama_vocab_get_text":            &c.vocabText,
		"llama_vocab_get_attr":            &c.vocabAttr,
		"llama_vocab_is_eog":              &c.vocabEnds,
		"llama_vocab_bos":                 &c.vocabBOS,
		"llama_vocab_eos":                 &c.vocabEOS,
		"llama_vocab_get_add_bos":         &c.vocabAddBOS,
		"llama_vocab_get_suppress_tokens": &c.vocabSuppress,
		"llama_tokenize":                  &c.tokenize,
		"llama_token_to_piece":            &c.piece,

		"llama_context_default_params": &c.contextParams,
		"llama_init_from_model":        &c.contextNew,
		"llama_free":                   &c.contextFree,
		"llama_decode":                 &c.decode,
		"llama_get_logits_ith":         &c.logits,
		"llama_get_memory":             &c.memory,
		"llama_memory_clear":           &c.memoryClear,
		"llama_memory_seq_rm":          &c.memoryRemove,
		"llama_state_seq_get_size_ext": &c.stateSize,
		"llama_state_seq_get_data_ext": &c.stateGet,
		"llama_state_seq_set_data_ext": &c.stateSet,
		"llama_state_seq_save_file":    &c.stateSave,
		"llama_state_seq_load_file":    &c.stateLoad,

		"llama_sampler_init_greedy":    &c.samplerGreedy,
		"llama_sampler_init_dist":      &c.samplerDraw,
		"llama_sampler_init_top_k":     &c.samplerTopK,
		"llama_sampler_init_top_p":     &c.samplerTopP,
		"llama_sampler_init_min_p":     &c.samplerMinP,
		"llama_sampler_init_temp":      &c.samplerTemp,
		"llama_sampler_init_penalties": &c.samplerPenalties,
		"llama_sampler_apply":          &c.samplerApply,
		"llama_sampler_accept":         &c.samplerAccept,
		"llama_sampler_free":           &c.samplerFree,

		"ggml_init":                        &c.ggmlInit,
		"ggml_free":                        &c.ggmlFree,
		"ggml_get_no_alloc":                &c.getNoAlloc,
		"ggml_set_no_alloc":                &c.setNoAlloc,
		"ggml_op_name":                     &c.opName,
		"ggml_unary_op_name":               &c.unaryName,
		"ggml_type_name":                   &c.typeName,
		"ggml_type_size":                   &c.typeSize,
		"ggml_blck_size":                   &c.blockLen,
		"ggml_quantize_chunk":              &c.quantize,
		"ggml_quantize_requires_imatrix":   &c.needsWeights,
		"ggml_new_graph_custom":            &c.graphNew,
		"ggml_graph_clear":                 &c.graphClear,
		"ggml_graph_add_node":              &c.graphAdd,
		"ggml_backend_graph_compute":       &c.graphCompute,
		"ggml_backend_register":            &c.register,
		"ggml_backend_unload":              &c.unload,
		"ggml_backend_reg_count":           &c.registered,
		"ggml_backend_reg_get":             &c.registeredAt,
		"ggml_backend_dev_backend_reg":     &c.backendOf,
		"ggml_backend_free":                &c.backendFree,
		"ggml_backend_dev_by_type":         &c.deviceByType,
		"ggml_backend_cpu_buffer_from_ptr": &c.bufferAt,
		"ggml_backend_buffer_get_size":     &c.bufferSize,

		"gguf_init_from_file":    &c.ggufOpen,
		"gguf_free":              &c.ggufFree,
		"gguf_get_data_offset":   &c.ggufDataOffset,
		"gguf_get_n_kv":          &c.ggufKeys,
		"gguf_get_key":           &c.ggufKey,
		"gguf_get_kv_type":       &c.ggufKeyType,
		"gguf_get_val_str":       &c.ggufString,
		"gguf_get_val_data":      &c.ggufScalar,
		"gguf_get_n_tensors":     &c.ggufTensors,
		"gguf_get_tensor_name":   &c.ggufTensorName,
		"gguf_get_tensor_ne":     &c.ggufTensorShape,
		"gguf_get_tensor_type":   &c.ggufTensorType,
		"gguf_get_tensor_offset": &c.ggufTensorOffset,
		"gguf_get_tensor_size":   &c.ggufTensorSize,
	}
}

// cpuSymbols live in the CPU backend, which is chosen after the rest is bound.
func cpuSymbols() map[string]any {
	return map[string]any{
		"ggml_cpu_init":                  &c.cpuInit,
		"ggml_backend_cpu_init":          &c.cpuBackend,
		"ggml_backend_cpu_set_n_threads": &c.cpuSetThreads,
		"ggml_get_type_traits_cpu":       &c.cpuTraits,
	}
}
