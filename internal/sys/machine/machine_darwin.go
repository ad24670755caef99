package machine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// Read returns the facts as they are now.
func Read() (Facts, error) {
	total, errTotal := sysctl("hw.memsize")
	cores, errCores := sysctl("hw.physicalcpu")
	available, errAvailable := Available()
	if err := errors.Join(errTotal, errCores, errAvailable); err != nil {
		return Facts{}, err
	}
	kind := "physical core"
	if fast, err := sysctl("hw.perflevel0.physicalcpu"); err == nil && fast < cores {
		cores, kind = fast, "performance core"
	}
	swap, _ := sysctl("vm.swapusage") // a struct that starts with the total
	name, _ := unix.Sysctl("machdep.cpu.brand_string")
	return Facts{
		TotalMemory: total, AvailableMemory: available, MemoryBound: systemBound, Swap: swap,
		Threads: int(cores), ThreadsReason: count(int(cores), kind), CPU: name,
	}, nil
}

// Available returns Facts.AvailableMemory alone: free pages, and those of files. host_statistics64
// would not do, as it gives old figures to a program that asks often.
func Available() (int64, error) {
	free, errFree := sysctl("vm.page_free_count")
	files, errFiles := sysctl("vm.page_pageable_external_count")
	return (free + files) * int64(os.Getpagesize()), errors.Join(errFree, errFiles)
}

// sysctl reads a number of either width; releases of macOS differ.
func sysctl(name string) (int64, error) {
	raw, err := unix.SysctlRaw(name)
	if err != nil {
		return Unmeasured, fmt.Errorf("sysctl %s: %w", name, err)
	}
	var number [8]byte
	copy(number[:], raw)
	return int64(binary.LittleEndian.Uint64(number[:])), nil
}

// taskMemory is the first revision of task_vm_info.
type taskMemory struct {
	_              [2]int64
	resident, peak int64
	_              [11]int64
	compressed     int64
	_              [2]int64
}

// resourceUsage is rusage_info_v2.
type resourceUsage struct {
	_           [18]int64
	diskRead, _ int64
}

const (
	taskVMInfo   = 22 // TASK_VM_INFO
	rusageInfoV2 = 2  // RUSAGE_INFO_V2
)

var system struct {
	task     uint32
	taskInfo func(task, flavor uint32, info *taskMemory, words *uint32) int32
	rusage   func(pid, flavor int32, info *resourceUsage) int32
}

var bindSystem = sync.OnceFunc(func() {
	var self func() uint32
	purego.RegisterLibFunc(&self, purego.RTLD_DEFAULT, "task_self_trap")
	purego.RegisterLibFunc(&system.taskInfo, purego.RTLD_DEFAULT, "task_info")
	purego.RegisterLibFunc(&system.rusage, purego.RTLD_DEFAULT, "proc_pid_rusage")
	system.task = self()
})

// Usage returns what this process has used. Swapped is what the compressor holds, in memory or on disk.
func Usage() Process {
	bindSystem()
	p := rusage()
	var memory taskMemory
	if words := uint32(unsafe.Sizeof(memory) / 4); system.taskInfo(system.task, taskVMInfo, &memory, &words) == 0 {
		p.RSS, p.PeakRSS, p.Swapped = memory.resident, memory.peak, memory.compressed
	}
	var usage resourceUsage
	if system.rusage(int32(os.Getpid()), rusageInfoV2, &usage) == 0 {
		p.DiskRead = usage.diskRead
	}
	return p
}
