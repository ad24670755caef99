package spin

import "github.com/ebitengine/purego"

var schedYield, _ = purego.Dlsym(purego.RTLD_DEFAULT, "sched_yield")

func yield() { purego.SyscallN(schedYield) }
