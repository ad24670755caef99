package machine

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/windows"
)

var globalMemoryStatusEx = windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")

// Read returns the facts as they are now.
func Read() (Facts, error) {
	status := struct { // MEMORYSTATUSEX
		length, _        uint32
		total, available int64
		_                [5]uint64
	}{}
	status.length = uint32(unsafe.Sizeof(status))
	if ok, _, err := globalMemoryStatusEx.Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return Facts{}, fmt.Errorf("GlobalMemoryStatusEx: %w", err)
	}
	threads, reason := runtime.NumCPU(), count(runtime.NumCPU(), "logical CPU")
	if runtime.GOARCH == "amd64" && threads > 1 {
		threads, reason = threads/2, "half of "+reason+", assuming two to a core"
	}
	return Facts{
		TotalMemory:     status.total,
		AvailableMemory: status.available,
		MemoryBound:     systemBound,
		Swap:            Unmeasured,
		Threads:         threads,
		ThreadsReason:   reason,
	}, nil
}

// Usage returns what this process has used, none of which is measured on Windows.
func Usage() Process { return unmeasured }
