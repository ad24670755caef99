package offheap

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// bufferDescription is AHardwareBuffer_Desc.
type bufferDescription struct {
	width, height, layers, format uint32
	usage                         uint64
	_                             [2]uint64
}

const (
	formatBlob = 0x21     // AHARDWAREBUFFER_FORMAT_BLOB
	usageCPU   = 3 | 3<<4 // CPU_READ_OFTEN and CPU_WRITE_OFTEN; with RARELY the CPU would not cache it
	noFence    = -1
)

var hardware struct {
	allocate func(description *bufferDescription, buffer *uintptr) int32
	lock     func(buffer uintptr, usage uint64, fence int32, rectangle uintptr, address **byte) int32
	unlock   func(buffer, fence uintptr) int32
	release  func(buffer uintptr)
}

var bindHardware = sync.OnceValue(func() error {
	library, err := purego.Dlopen("libnativewindow.so", purego.RTLD_NOW)
	if err != nil {
		return err
	}
	purego.RegisterLibFunc(&hardware.allocate, library, "AHardwareBuffer_allocate")
	purego.RegisterLibFunc(&hardware.lock, library, "AHardwareBuffer_lock")
	purego.RegisterLibFunc(&hardware.unlock, library, "AHardwareBuffer_unlock")
	purego.RegisterLibFunc(&hardware.release, library, "AHardwareBuffer_release")
	return nil
})

// HardwareBuffer returns memory that Android can neither swap nor drop. Direct reads cannot fill it.
func HardwareBuffer(size int64) (Block, error) {
	if size > MaxHardwareBuffer {
		return Block{}, fmt.Errorf("%d bytes are too many for one hardware buffer", size)
	}
	if err := bindHardware(); err != nil {
		return Block{}, err
	}
	var buffer uintptr
	description := bufferDescription{width: uint32(size), height: 1, layers: 1, format: formatBlob, usage: usageCPU}
	if status := hardware.allocate(&description, &buffer); status != 0 {
		return Block{}, fmt.Errorf("allocate a hardware buffer of %d bytes: status %d", size, status)
	}
	var first *byte
	if status := hardware.lock(buffer, usageCPU, noFence, 0, &first); status != 0 {
		hardware.release(buffer)
		return Block{}, fmt.Errorf("map a hardware buffer of %d bytes: status %d", size, status)
	}
	return Block{Bytes: unsafe.Slice(first, size), free: func() {
		hardware.unlock(buffer, 0)
		hardware.release(buffer)
	}}, nil
}
