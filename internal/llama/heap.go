package llama

var trimHeap = func(keep uintptr) {}

// tameHeap keeps glibc from hoarding freed memory. By default each thread may get an
// arena that keeps up to 64 MiB at its end, which malloc_trim does not reach.
func tameHeap(handles []uintptr) {
	const trimThreshold, mmapThreshold, arenaMax = -1, -3, -8
	var set func(option, value int32)
	if bind(handles, "malloc_trim", &trimHeap) != nil || bind(handles, "mallopt", &set) != nil {
		return // another C library
	}
	set(trimThreshold, 2<<20)
	set(mmapThreshold, 2<<20)
	set(arenaMax, 2)
}

// TrimHeap gives the C library's free memory back to the OS.
func TrimHeap() { trimHeap(0) }
