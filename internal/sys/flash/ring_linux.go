//go:build !android

package flash

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ring is Linux AIO. io_uring would do as well, but containers and Android
// forbid it, and it ties completions to the thread that submitted.
type ring struct {
	header   *ringHeader
	requests [MaxInFlight]request
	list     [MaxInFlight]*iocb
	free     chan uint64
	events   [MaxInFlight]event
	timeout  unix.Timespec
}

// ringHeader is the start of the kernel's struct aio_ring, which it maps into the process.
type ringHeader struct {
	_          [2]uint32
	head, tail atomic.Uint32
}

// iocb is struct iocb on a little-endian machine. Its zero opcode is a read.
type iocb struct {
	data        uint64
	_           [3]uint32
	fd          uint32
	buf, length uint64
	offset      int64
	_           [2]uint64
}

// event is struct io_event.
type event struct {
	data, _   uint64
	result, _ int64
}

type request struct {
	iocb iocb
	read atomic.Pointer[Read]
}

func newRing() *ring {
	r := &ring{free: make(chan uint64, MaxInFlight), timeout: unix.NsecToTimespec(int64(waitLimit))}
	if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, MaxInFlight, uintptr(unsafe.Pointer(&r.header)), 0); errno != 0 {
		return nil
	}
	for i := range r.requests {
		r.free <- uint64(i)
	}
	return r
}

func (r *ring) close() {
	_, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, uintptr(unsafe.Pointer(r.header)), 0, 0)
}

// submit starts as many of reads as it can, in order, and returns how many.
func (r *ring) submit(reads []*Read) (started int) {
	n := 0
	for ; n < len(reads) && reads[n].File.Direct(); n++ {
		i, read := <-r.free, reads[n]
		q := &r.requests[i]
		q.iocb = iocb{
			data: i, fd: uint32(read.File.direct.Fd()), offset: read.Offset,
			buf: uint64(uintptr(unsafe.Pointer(&read.Buf[0]))), length: uint64(len(read.Buf)),
		}
		q.read.Store(read)
		r.list[n] = &q.iocb
	}
	if n == 0 {
		return 0
	}
	if taken, _, errno := unix.Syscall(unix.SYS_IO_SUBMIT, uintptr(unsafe.Pointer(r.header)), uintptr(n), uintptr(unsafe.Pointer(&r.list))); errno == 0 {
		started = int(taken)
	}
	for _, refused := range r.list[started:n] {
		r.free <- refused.data
	}
	return started
}

func (r *ring) ready() bool { return r.header.head.Load() != r.header.tail.Load() }

// reap reports each finished read with its length or a negative errno.
func (r *ring) reap(wait bool, finished func(*Read, int64)) {
	if !r.ready() && (!wait || len(r.free) == MaxInFlight) {
		return
	}
	n, _, errno := unix.Syscall6(unix.SYS_IO_GETEVENTS, uintptr(unsafe.Pointer(r.header)), 1, MaxInFlight,
		uintptr(unsafe.Pointer(&r.events)), uintptr(unsafe.Pointer(&r.timeout)), 0)
	if errno != 0 { // interrupted: the caller asks again
		return
	}
	for _, e := range r.events[:n] {
		read := r.requests[e.data].read.Load()
		r.free <- e.data
		finished(read, e.result)
	}
}
