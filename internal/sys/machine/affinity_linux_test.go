package machine

import (
	"os"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestANarrowedMainThreadLeavesTheCoresAsTheyWere(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if unix.Gettid() == os.Getpid() {
		t.Run("on another thread", TestANarrowedMainThreadLeavesTheCoresAsTheyWere)
		return
	}
	want := allowedCPUs()
	if len(want) < 2 {
		t.Skip("needs two cores")
	}
	var all, one unix.CPUSet
	one.Set(want[0])
	if unix.SchedGetaffinity(os.Getpid(), &all) != nil || unix.SchedSetaffinity(os.Getpid(), &one) != nil {
		t.Skip("threads may not choose their cores")
	}
	got := allowedCPUs()
	if err := unix.SchedSetaffinity(os.Getpid(), &all); err != nil || !slices.Equal(got, want) {
		t.Errorf("cores %v in place of %v, %v", got, want, err)
	}
}
