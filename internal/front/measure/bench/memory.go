package bench

import (
	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// KernelTypes are the types whose kernels MeasureMemory times.
var KernelTypes = []llama.Type{llama.Q4_K, llama.Q6_K}

// KernelFigures names the rates of a type's kernel, of ggml's, and of the plain read made beside them.
func KernelFigures(t llama.Type) (ours, ggml, read string) {
	return t.String() + "_gb_s", t.String() + "_ggml_gb_s", t.String() + "_read_gb_s"
}

// MeasureMemory returns MemoryRate, the best plain read, and the KernelFigures of KernelTypes. It fails if room is too few bytes.
func MeasureMemory(threads int, room int64) (Figures, error) {
	f := Figures{}
	for _, t := range KernelTypes {
		ours, ggml, read, err := kernel.Bandwidth(threads, t, room)
		if err != nil {
			return f, err
		}
		oursName, ggmlName, readName := KernelFigures(t)
		f[oursName], f[ggmlName], f[readName] = ours/GB, ggml/GB, read/GB
		f[MemoryRate] = max(f[MemoryRate], read/GB)
	}
	return f, nil
}
