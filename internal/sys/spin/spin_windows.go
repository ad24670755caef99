package spin

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	switchToThread = windows.NewLazySystemDLL("kernel32.dll").NewProc("SwitchToThread")
	synch          = windows.NewLazySystemDLL("api-ms-win-core-synch-l1-2-0.dll")
	waitOnAddress  = synch.NewProc("WaitOnAddress")
	wakeByAddress  = synch.NewProc("WakeByAddressAll")
)

func yield() { _, _, _ = switchToThread.Call() }

// Sleep leaves the core to others until Wake, unless word no longer holds seen. It may return sooner.
func Sleep(word *atomic.Uint32, seen uint32) {
	_, _, _ = waitOnAddress.Call(uintptr(unsafe.Pointer(word)), uintptr(unsafe.Pointer(&seen)), unsafe.Sizeof(seen), windows.INFINITE)
}

// Wake ends every Sleep on word.
func Wake(word *atomic.Uint32) { _, _, _ = wakeByAddress.Call(uintptr(unsafe.Pointer(word))) }
