package offheap

import "golang.org/x/sys/unix"

func preferHugePages(b []byte) {
	_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // a kernel without them is only slower
}
