package spin

import (
	"sync/atomic"

	"github.com/ebitengine/purego"
)

var schedYield, _ = purego.Dlsym(purego.RTLD_DEFAULT, "sched_yield")

func yield() { purego.SyscallN(schedYield) }

// Sleep only yields, as macOS has no public way to wait on a word before 14.4.
func Sleep(*atomic.Uint32, uint32) { yield() }

// Wake has no sleeper to wake.
func Wake(*atomic.Uint32) {}
