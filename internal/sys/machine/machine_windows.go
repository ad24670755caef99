package machine

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

var (
	kernel32             = windows.NewLazySystemDLL("kernel32.dll")
	globalMemoryStatusEx = kernel32.NewProc("GlobalMemoryStatusEx")
	processorInformation = kernel32.NewProc("GetLogicalProcessorInformationEx")
	processMemoryInfo    = kernel32.NewProc("K32GetProcessMemoryInfo")
)

// memoryStatus is MEMORYSTATUSEX.
type memoryStatus struct {
	length, _                    uint32
	total, available             int64
	commitLimit, commitAvailable int64
	_                            [3]int64
}

func readMemory() (status memoryStatus, err error) {
	status.length = uint32(unsafe.Sizeof(status))
	if ok, _, err := globalMemoryStatusEx.Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return status, fmt.Errorf("GlobalMemoryStatusEx: %w", err)
	}
	return status, nil
}

// Read returns the facts as they are now.
func Read() (Facts, error) {
	status, err := readMemory()
	if err != nil {
		return Facts{}, err
	}
	f := Facts{
		TotalMemory: status.total, AvailableMemory: status.available, MemoryBound: systemBound,
		Swap: max(0, status.commitLimit-status.total), CPU: cpuName(),
	}
	if status.commitAvailable < status.available {
		f.AvailableMemory, f.MemoryBound = status.commitAvailable, "the commit limit"
	}
	classes, err := coreClasses()
	if err != nil {
		return Facts{}, err
	}
	fastest, all := slices.Max(classes), len(classes)
	f.Threads = len(slices.DeleteFunc(classes, func(class byte) bool { return class < fastest }))
	if f.ThreadsReason = count(all, "physical core"); f.Threads < all {
		f.ThreadsReason = fmt.Sprintf("the %d fast of %s", f.Threads, f.ThreadsReason)
	}
	return f, nil
}

// Available returns the available physical memory. The commit limit is left out, as a cache that
// shrinks gives none of it back.
func Available() (int64, error) {
	status, err := readMemory()
	return status.available, err
}

// coreClasses returns each physical core's efficiency class, which is higher for a faster core.
func coreClasses() (classes []byte, err error) {
	const relationProcessorCore, sizeAt, classAt = 0, 4, 9 // in SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX
	records := make([]byte, 64*maxCPUs)
	length := uint32(len(records))
	if ok, _, err := processorInformation.Call(relationProcessorCore, uintptr(unsafe.Pointer(&records[0])), uintptr(unsafe.Pointer(&length))); ok == 0 {
		return nil, fmt.Errorf("GetLogicalProcessorInformationEx: %w", err)
	}
	for at := uint32(0); at < length; at += binary.LittleEndian.Uint32(records[at+sizeAt:]) {
		classes = append(classes, records[at+classAt])
	}
	return classes, nil
}

func cpuName() string {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `HARDWARE\DESCRIPTION\System\CentralProcessor\0`, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	name, _, _ := key.GetStringValue("ProcessorNameString")
	return strings.TrimSpace(name)
}

// Usage returns what this process has used. Windows does not tell faults or reads that reach the disk from the rest.
func Usage() Process {
	p := unmeasured
	var memory struct { // PROCESS_MEMORY_COUNTERS
		_             [2]uint32
		peak, working int64
		_             [6]int64
	}
	if ok, _, _ := processMemoryInfo.Call(uintptr(windows.CurrentProcess()), uintptr(unsafe.Pointer(&memory)), unsafe.Sizeof(memory)); ok != 0 {
		p.RSS, p.PeakRSS = memory.working, memory.peak
	}
	var created, exited, kernel, user windows.Filetime
	if windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) == nil {
		p.CPU = duration(kernel) + duration(user)
	}
	return p
}

func duration(t windows.Filetime) time.Duration {
	return 100 * (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime))
}

func freeSpace(dir string) (int64, error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	return int64(free), err
}

func readLimits() limits { return limits{} }

func addressRoom(limits) int64 { return Unmeasured }
