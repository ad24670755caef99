package flash

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

type directFile = os.File

func openDirect(s Stamp) (*directFile, error) {
	f, err := s.open(0)
	if err != nil {
		return nil, err
	}
	adviseRandom(f)
	if _, err := unix.FcntlInt(f.Fd(), unix.F_NOCACHE, 1); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func adviseRandom(f *os.File) { _, _ = unix.FcntlInt(f.Fd(), unix.F_RDAHEAD, 0) }

func dropCached(*os.File, int64, int64) {}

func changeTime(s *syscall.Stat_t) *syscall.Timespec { return &s.Ctimespec }
