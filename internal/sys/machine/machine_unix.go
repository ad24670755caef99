//go:build unix

package machine

import (
	"time"

	"golang.org/x/sys/unix"
)

// rusage returns the faults and the CPU time alone.
func rusage() Process {
	p := unmeasured
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &usage) == nil {
		p.MajorFaults, p.MinorFaults = usage.Majflt, usage.Minflt
		p.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return p
}

func freeSpace(dir string) (int64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return 0, err
	}
	return int64(disk.Bavail * uint64(disk.Bsize)), nil
}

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
		used := kibibytes(field(host.read("proc/self/status"), key))
		if used != Unmeasured && (room == Unmeasured || limit-used < room) {
			room = max(0, limit-used)
		}
	}
	return room
}
