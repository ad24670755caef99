package llama

import (
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

func TestOnlyTheCPUBackendStays(t *testing.T) {
	var memory offheap.Buffer
	defer memory.Free()
	type backend struct { // struct ggml_backend_reg, without devices
		_, getName, countDevices uintptr
		_                        [3]uintptr
		name                     [8]byte
	}
	others := offheap.Slice[backend](&memory, 2)
	for i := range others {
		others[i].getName = purego.NewCallback(func(b *backend) *byte { return &b.name[0] })
		others[i].countDevices = purego.NewCallback(func(*backend) uintptr { return 0 })
		c.register(uintptr(unsafe.Pointer(&others[i])))
	}
	before := c.registered()
	if unloadAllButCPU(); before != 3 || c.registered() != 1 || c.deviceByType(deviceCPU) == 0 {
		t.Errorf("%d of %d backends are left, and the CPU device is %#x", c.registered(), before, c.deviceByType(deviceCPU))
	}
}
