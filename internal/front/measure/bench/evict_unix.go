//go:build unix

package bench

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func evict(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Munmap(mapped) }()
	_ = file.Sync() // dirty pages would stay; a read-only file system refuses, and has none
	if err := dropPages(file, mapped); err != nil {
		return err
	}
	share, err := cachedShare(mapped)
	if err == nil && share > 0.01 {
		err = fmt.Errorf("%.0f%% seems to remain: it is mapped by another program, on a RAM disk, or another user's", 100*share)
	}
	return err
}

func cachedShare(mapped []byte) (float64, error) {
	pages := make([]byte, (len(mapped)-1)/os.Getpagesize()+1)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&pages[0])))
	if errno != 0 {
		return 0, errno
	}
	cached := 0
	for _, page := range pages {
		cached += int(page & 1)
	}
	return float64(cached) / float64(len(pages)), nil
}
