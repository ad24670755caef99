package spin

import (
	"math"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// yield tells the runtime of its system call. A raw one could never be
// pre-empted, so a collection that had stopped the thread waited for would never end.
func yield() { _, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

const futexWait, futexWake = 128, 129 // within this process

// Sleep leaves the core to others until Wake, unless word no longer holds seen. It may return sooner.
func Sleep(word *atomic.Uint32, seen uint32) {
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(seen), 0, 0, 0)
}

// Wake ends every Sleep on word.
func Wake(word *atomic.Uint32) {
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, math.MaxInt32)
}
