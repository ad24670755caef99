package llama

import (
	"os"
	"runtime"
)

// ggml's threads meet at a barrier after each of a token's thousand nodes. When another program takes a core and two
// of them share one, each spins there while the other cannot run, and decoding all but stops.

// shortenBarrierSpin has the threads of GCC's and LLVM's OpenMP sleep after some tens of microseconds.
// They would spin for milliseconds, and ggml would have LLVM's spin for 200.
func shortenBarrierSpin() {
	spins := "1000"
	if runtime.GOARCH != "amd64" {
		spins = "30000" // a turn of the loop has no pause there
	}
	for name, value := range map[string]string{"GOMP_SPINCOUNT": spins, "KMP_BLOCKTIME": "50us"} {
		if os.Getenv(name) == "" && os.Getenv("OMP_WAIT_POLICY") == "" {
			setEnv(name, value)
		}
	}
}

// A pool holds a context's threads in a build without OpenMP, which would otherwise start and join them for every graph.
type pool struct{ handle uintptr }

func defaultPool(threads int) *poolParams {
	roomy := new(struct {
		poolParams
		_ [4096]byte // for a build whose struct is larger
	})
	c.poolDefaults(&roomy.poolParams, int32(threads))
	return &roomy.poolParams
}

// newPool returns nil if the context needs none.
func newPool(context uintptr, threads int) *pool {
	if loaded.openMP || threads == 1 {
		return nil
	}
	settings := defaultPool(threads)
	settings.poll = 0 // between graphs the threads sleep
	p := &pool{cpu.poolNew(settings)}
	c.attachPool(context, p.handle, p.handle)
	return p
}

func (p *pool) free() {
	if p != nil {
		cpu.poolFree(p.handle)
	}
}
