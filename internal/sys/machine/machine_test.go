package machine

import (
	"runtime"
	"testing"
)

func TestThisSystemGivesItsFigures(t *testing.T) {
	f, err := Read()
	if err != nil || f.AvailableMemory <= 0 || f.AvailableMemory > f.TotalMemory || f.Threads < 1 || f.Threads > runtime.NumCPU() || f.Swap < 0 {
		t.Errorf("%+v, %v", f, err)
	}
	if available, err := Available(); err != nil || available <= 0 || available > f.TotalMemory {
		t.Errorf("%d available, %v", available, err)
	}
	if p := Usage(); p.RSS < mib || p.RSS > gib || p.PeakRSS < p.RSS || p.CPU < 0 {
		t.Errorf("%+v", p)
	}
}
