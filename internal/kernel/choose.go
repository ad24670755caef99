package kernel

import "github.com/bigmoe/bigmoe/internal/llama"

// ForExperts returns the fastest kernel that has the bits of ggml's MUL_MAT_ID
// for every number of cells up to mostCells.
func ForExperts(t llama.Type, mostCells int) Kernel { return Reference(t) }

// ForDense returns a kernel that has the bits of ggml's MUL_MAT for that many
// cells, or nil where ggml should keep the node.
func ForDense(t llama.Type, cells int) Kernel { return nil }

// Name describes a kernel to the user: "q4_K avx512", or "ggml".
func Name(k Kernel) string { return "ggml" }
