package bench

import (
	"os"

	"golang.org/x/sys/unix"
)

func dropPages(file *os.File, _ []byte) error {
	return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
}
