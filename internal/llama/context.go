package llama

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"github.com/ebitengine/purego"
)

// ContextParams are the settings of a context; the rest are llama.cpp's defaults.
type ContextParams struct {
	Length, Batch, Threads int
	AllLogits              bool // Decode may be asked for every token's logits
	Outputs                int  // or else for so many tokens'; 0 is 1
	Quantised
	Eager bool // llama.cpp allocates the context as it would alone, and touches all of it
	Hook  Hook // nil for stock behaviour
}

// Quantised says how a context holds its keys and values. The zero value is F16.
type Quantised struct {
	Keys, Values string
	Unrotated    bool // llama.cpp otherwise rotates what it quantises, which loses less
}

// NoRotationVariable is llama.cpp's only switch for Unrotated. It is read as a context is created.
const NoRotationVariable = "LLAMA_ATTN_ROT_DISABLE"

// A Hook takes part in a context's graphs.
type Hook interface {
	// Visit sees each node of a graph once, in order, before any is computed.
	// llama.cpp reuses a graph while its shape holds; fresh marks a new one.
	Visit(ctx *Context, node *Tensor, fresh bool)
	// Compute runs on every one of ggml's threads for a node given to TakeOver.
	Compute(job, thread, threads int)
}

// Context is a llama_context with one sequence. Only Abort may be called concurrently.
type Context struct {
	handle, id uintptr
	vocabSize  int
	hook       Hook
	fresh      bool
	abortFlag  uintptr
	outputs    []int8
	logitRows  []float32 // the most that a Decode has filled of llama.cpp's buffer, which only grows
	scratch    Buffer    // the compute buffer of the latest graph that a hook saw
	decoder    thread    // OpenMP has a team of workers for each caller
	pool       *pool     // nil with OpenMP, and for one thread
	seating    *seating
}

// ErrAborted reports a Decode that Abort stopped.
var ErrAborted = errors.New("aborted")

// ErrNotGenerative reports a model that keeps no state from token to token.
var ErrNotGenerative = errors.New("this is an embedding, encoder or diffusion model; BigMoe runs models that continue text")

var contexts registry[Context]

// NewContext allocates the KV cache and the compute buffers.
func (m *Model) NewContext(cp ContextParams) (*Context, error) {
	ctx := &Context{vocabSize: m.Vocab.Size(), hook: cp.Hook, decoder: newThread(), seating: newSeating(cp.Threads)}
	ctx.id = contexts.add(ctx)
	ctx.abortFlag = c.ggmlInit(initParams{})

	p, fields := c.contextParams(), loaded.Context
	set(&p, fields, "n_ctx", uint32(cp.Length))
	set(&p, fields, "n_batch", uint32(cp.Batch))
	set(&p, fields, "n_ubatch", uint32(cp.Batch))
	set(&p, fields, "n_threads", int32(cp.Threads))
	set(&p, fields, "n_threads_batch", int32(cp.Threads))
	set(&p, fields, "swa_full", false) // as in llama.cpp's own programs
	set(&p, fields, "type_k", CacheType(cp.Keys))
	set(&p, fields, "type_v", CacheType(cp.Values))
	if !cp.AllLogits {
		set(&p, fields, "n_outputs_max", uint32(max(1, cp.Outputs)))
	}
	// ggml polls this after every node. One of its own getters reads a flag
	// for nothing, where a Go callback would cost a millisecond a token.
	set(&p, fields, "abort_callback", c.getNoAlloc)
	set(&p, fields, "abort_callback_data", ctx.abortFlag)
	if cp.Hook != nil {
		set(&p, fields, "cb_eval", visitUnseen)
		set(&p, fields, "cb_eval_user_data", ctx.id)
		// A thread inside a Go callback holds a P, and they wait for each other.
		if runtime.GOMAXPROCS(0) <= cp.Threads {
			runtime.GOMAXPROCS(cp.Threads + 1)
		}
	}
	var err error
	ctx.handle, err = explained(func() uintptr {
		if cp.Unrotated && os.Getenv(NoRotationVariable) == "" {
			setEnv(NoRotationVariable, "1")
			defer setEnv(NoRotationVariable, "")
		}
		if !cp.Eager {
			defer allocateSparsely()()
		}
		return callWith(c.contextNew, &p, m.handle)
	})
	if err == nil && !cp.AllLogits && c.memory(ctx.handle) == 0 { // llama.cpp would abort in Decode
		err = ErrNotGenerative
	}
	if err != nil {
		ctx.Close()
		return nil, err
	}
	ctx.pool = newPool(ctx.handle, cp.Threads)
	return ctx, nil
}

// Close frees the context.
func (ctx *Context) Close() {
	if ctx.handle != 0 {
		c.contextFree(ctx.handle)
	}
	ctx.pool.free()
	ctx.decoder.end()
	c.ggmlFree(ctx.abortFlag)
	contexts.remove(ctx.id)
}

// Decode appends one batch to the sequence and keeps the logits of its last outputs tokens.
func (ctx *Context) Decode(tokens []Token, outputs int) error {
	ctx.outputs = slices.Grow(ctx.outputs[:0], len(tokens))[:len(tokens)]
	clear(ctx.outputs)
	for i := len(tokens) - outputs; i < len(tokens); i++ {
		ctx.outputs[i] = 1
	}
	ctx.fresh = true
	ctx.seating.review()
	widest := outputs > 1 && outputs*ctx.vocabSize > len(ctx.logitRows)
	if widest {
		ctx.logitRows = nil // it may move
	}
	var status int32
	ctx.decoder.run(func() {
		status = c.decode(ctx.handle, batch{nTokens: int32(len(tokens)), token: &tokens[0], logits: &ctx.outputs[0]})
	})
	if status != 0 {
		ctx.scratch = 0 // it may have been replaced unseen
	} else if widest {
		ctx.logitRows = unsafe.Slice(c.logits(ctx.handle, int32(len(tokens)-outputs)), outputs*ctx.vocabSize)
	}
	switch status {
	case 0:
		return nil
	case 2:
		return ErrAborted
	}
	return fmt.Errorf("llama.cpp could not decode %d tokens (status %d)", len(tokens), status)
}

// Abort makes decoding stop after the running node, until it is called with false.
func (ctx *Context) Abort(on bool) { c.setNoAlloc(ctx.abortFlag, on) }

// Logits returns the logits of the last batch's token i, or of its last token
// for -1. They are valid until the next Decode.
func (ctx *Context) Logits(i int) []float32 {
	return unsafe.Slice(c.logits(ctx.handle, int32(i)), ctx.vocabSize)
}

// TakeOver makes ggml call the hook's Compute with job in place of computing node.
func (ctx *Context) TakeOver(node *Tensor, job int) {
	const everyThread = -1
	node.Op = opCustom
	*(*customParams)(unsafe.Pointer(&node.opParams)) = customParams{fun: computeCallback, nTasks: everyThread, userData: ctx.id<<32 | uintptr(job)}
}

// KeepApart is for each of ggml's threads to call often from Compute. It moves one that has come to share another's core.
func (ctx *Context) KeepApart(thread int) { ctx.seating.keep(thread) }

// Job returns what TakeOver was given for the node, if it was called.
func (t *Tensor) Job() (job int, ok bool) {
	p := (*customParams)(unsafe.Pointer(&t.opParams))
	return int(uint32(p.userData)), t.Op == opCustom && p.fun == computeCallback
}

// visitUnseen is the address of a C function that passes only new nodes on to visitCallback.
// ggml asks about every node for every token, and calling Go for each costs two milliseconds a token.
var visitUnseen uintptr

var (
	// visitCallback never asks to see a result, so ggml runs the graph in one piece.
	visitCallback = purego.NewCallback(func(node *Tensor, _ bool, id uintptr) uintptr { //nolint:unused // the assembly reads it
		node.padding[0] = 1 // ggml clears the padding of a new node
		ctx := contexts.get(id)
		if node.ViewSrc == nil {
			ctx.scratch = node.Buffer()
		}
		ctx.hook.Visit(ctx, node, ctx.fresh)
		ctx.fresh = false
		return 0
	})
	computeCallback = purego.NewCallback(func(_ uintptr, thread, threads int32, data uintptr) uintptr {
		ctx := contexts.get(data >> 32)
		ctx.hook.Compute(int(uint32(data)), int(thread), int(threads))
		return 0
	})
)
