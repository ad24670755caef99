package machine

import (
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Read returns the facts as they are now.
func Read() (Facts, error) {
	f, err := host.facts(allowedCPUs())
	f = withinAppCap(f)
	// Stacks, the Go heap and scratch memory reserve more than they will use.
	if room := addressRoom(readLimits()); room != Unmeasured && room-leastAddresses < f.AvailableMemory {
		f.AvailableMemory, f.MemoryBound = max(0, room-leastAddresses), addressBound
	}
	f.HardwareBuffers = runtime.GOOS == "android"
	return f, err
}

// Available returns Facts.AvailableMemory alone and without the limit on address space, quickly enough to be watched while computing.
func Available() (int64, error) {
	f, err := host.memory(ownGroups.limiting(host, time.Now()))
	return withinAppCap(f).AvailableMemory, err
}

var ownAppCap = sync.OnceValue(func() appCap {
	if runtime.GOOS != "android" {
		return appCap{}
	}
	return host.appCap(os.Getuid())
})

func withinAppCap(f Facts) Facts {
	var state []byte
	if path := os.Getenv("BIGMOE_APP_STATE"); path != "" {
		state, _ = os.ReadFile(path) // without it, the process finds out what it can
	}
	return host.within(ownAppCap(), state, f)
}

var ownGroups groupWatch

// allowedCPUs asks for the calling thread's. The main thread may be one that computes, and so be kept off some cores.
func allowedCPUs() []int {
	var mask unix.CPUSet
	if unix.SchedGetaffinity(0, &mask) != nil { // more CPUs than the mask holds
		for cpu := range runtime.NumCPU() {
			mask.Set(cpu)
		}
	}
	var cpus []int
	for cpu := range maxCPUs {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// self keeps the files open, as opening them would cost more than reading them.
var self struct {
	sync.Mutex
	status, io *os.File
	buffer     [16 << 10]byte
}

// Usage returns what this process has used. It is cheap enough to call for every token.
func Usage() Process {
	p := rusage()
	self.Lock()
	defer self.Unlock()
	status := reread(&self.status, "/proc/self/status")
	p.RSS = kibibytes(field(status, "VmRSS:"))
	p.PeakRSS = kibibytes(field(status, "VmHWM:")) // getrusage's peak is inherited across exec
	p.Swapped = kibibytes(field(status, "VmSwap:"))
	p.DiskRead = field(reread(&self.io, "/proc/self/io"), "read_bytes:")
	return p
}

// reread returns the file's present content, valid until the next call.
func reread(file **os.File, path string) []byte {
	if *file == nil {
		*file, _ = os.Open(path)
	}
	n, _ := (*file).ReadAt(self.buffer[:], 0) // a nil file reads nothing
	return self.buffer[:n]
}
