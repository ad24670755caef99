package bench

import (
	"os"

	"golang.org/x/sys/unix"
)

func dropPages(_ *os.File, mapped []byte) error { return unix.Msync(mapped, unix.MS_INVALIDATE) }
