package flash

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

type directFile = os.File

func openDirect(s Stamp) (*directFile, error) { return s.open(unix.O_DIRECT) }

func adviseRandom(f *os.File) { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_RANDOM) }

func dropCached(f *os.File, offset, size int64) {
	_ = unix.Fadvise(int(f.Fd()), offset, size, unix.FADV_DONTNEED)
}

func changeTime(s *syscall.Stat_t) *syscall.Timespec { return &s.Ctim }
