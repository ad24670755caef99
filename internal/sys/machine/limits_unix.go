//go:build unix

package machine

import (
	"os"

	"golang.org/x/sys/unix"
)

func readLimits() limits {
	read := func(resource int) int64 {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) != nil || limit.Cur >= 1<<62 {
			return 0
		}
		return max(1, int64(limit.Cur))
	}
	return limits{read(unix.RLIMIT_AS), read(unix.RLIMIT_DATA), read(unix.RLIMIT_NOFILE), read(unix.RLIMIT_FSIZE)}
}

// addressRoom returns how much more the process may map, or Unmeasured. Only Linux enforces these limits.
func addressRoom(l limits) int64 {
	room := int64(Unmeasured)
	for key, limit := range map[string]int64{"VmSize:": l.addresses, "VmData:": l.data} {
		if limit == 0 {
			continue
		}
		used := kibibytes(field(procfs{os.DirFS("/")}.read("proc/self/status"), key))
		if used != Unmeasured && (room == Unmeasured || limit-used < room) {
			room = max(0, limit-used)
		}
	}
	return room
}
