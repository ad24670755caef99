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
