package clock

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32       = windows.NewLazySystemDLL("kernel32.dll")
	counter        = kernel32.NewProc("QueryPerformanceCounter")
	ticksPerSecond = query(kernel32.NewProc("QueryPerformanceFrequency"))
)

func ticks() int64 { return query(counter) }

func query(proc *windows.LazyProc) (n int64) {
	// Neither call can fail. proc.Call would move n to the heap.
	_, _, _ = syscall.SyscallN(proc.Addr(), uintptr(unsafe.Pointer(&n)))
	return n
}
