package machine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestReadThisMachine(t *testing.T) {
	f, err := Read()
	t.Logf("%+v", f)
	if err != nil || f.AvailableMemory <= 0 || f.AvailableMemory > f.TotalMemory || f.Threads < 1 || f.Threads > runtime.NumCPU() {
		t.Errorf("%+v, %v", f, err)
	}
}

func touch(t *testing.T, size int) (release func()) {
	block, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE)
	if err != nil {
		t.Fatal(err)
	}
	return func() { _ = unix.Munmap(block) }
}

func TestUsageFollowsMemory(t *testing.T) {
	before := Usage()
	release := touch(t, 64*mib)
	during := Usage()
	release()
	after := Usage()
	if during.RSS < before.RSS+56*mib || after.RSS > during.RSS-56*mib || after.PeakRSS < during.RSS-8*mib ||
		after.MinorFaults <= before.MinorFaults || after.CPU <= before.CPU || after.Swapped < 0 || after.MajorFaults < 0 {
		t.Errorf("around 64 MiB:\n%+v\n%+v\n%+v", before, during, after)
	}
}

func TestUsageCountsStorageReads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	if err := os.WriteFile(path, make([]byte, mib), 0o600); err != nil {
		t.Fatal(err)
	}
	var volume unix.Statfs_t
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECT, 0)
	if err != nil || unix.Statfs(path, &volume) != nil || volume.Type == unix.TMPFS_MAGIC || Usage().DiskRead == Unmeasured {
		t.Skip("no direct reads from storage to count here:", err)
	}
	defer f.Close()
	aligned, err := unix.Mmap(-1, 0, mib, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(aligned) }()
	before := Usage().DiskRead
	if _, err := f.Read(aligned); err != nil {
		t.Fatal(err)
	}
	if got := Usage().DiskRead - before; got < mib {
		t.Errorf("%d bytes counted of %d", got, mib)
	}
}

func TestPeakIsNotInherited(t *testing.T) {
	const parent = 256 * mib
	if os.Getenv("MACHINE_TEST_CHILD") != "" {
		fmt.Println(Usage().PeakRSS)
		return
	}
	defer touch(t, parent)()
	child := exec.Command(os.Args[0], "-test.run=^TestPeakIsNotInherited$")
	child.Env = append(os.Environ(), "MACHINE_TEST_CHILD=1")
	out, err := child.Output()
	var peak int64
	if _, scanErr := fmt.Sscan(string(out), &peak); err != nil || scanErr != nil || peak <= 0 || peak >= parent {
		t.Errorf("the child printed %q, %v", out, err)
	}
}

func TestUsageDoesNotAllocate(t *testing.T) {
	if Usage().DiskRead == Unmeasured {
		t.Skip("a missing file is opened again each time")
	}
	if n := testing.AllocsPerRun(100, func() { Usage() }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkUsage(b *testing.B) {
	for b.Loop() {
		Usage()
	}
}
