package machine

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Read returns the facts as they are now.
func Read() (Facts, error) {
	total, errTotal := unix.SysctlUint64("hw.memsize")
	free, errFree := unix.SysctlUint32("vm.page_free_count")
	cached, errCached := unix.SysctlUint32("vm.page_pageable_external_count")
	cores, errCores := unix.SysctlUint32("hw.physicalcpu")
	if err := errors.Join(errTotal, errFree, errCached, errCores); err != nil {
		return Facts{}, fmt.Errorf("reading memory and cores from sysctl: %w", err)
	}
	kind := "physical core"
	if fast, err := unix.SysctlUint32("hw.perflevel0.physicalcpu"); err == nil && fast < cores {
		cores, kind = fast, "performance core"
	}
	name, _ := unix.Sysctl("machdep.cpu.brand_string")
	return Facts{
		TotalMemory:     int64(total),
		AvailableMemory: (int64(free) + int64(cached)) * int64(os.Getpagesize()),
		MemoryBound:     systemBound,
		Swap:            Unmeasured,
		Threads:         int(cores),
		ThreadsReason:   count(int(cores), kind),
		CPU:             name,
	}, nil
}

// Usage returns what this process has used. It is cheap enough to call for every token.
func Usage() Process {
	p := unmeasured
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &usage) == nil {
		p.MajorFaults, p.MinorFaults = usage.Majflt, usage.Minflt
		p.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return p
}
