package clock

import (
	"crypto/sha256"
	"testing"
	"time"
)

func TestEveryShortJobTakesTime(t *testing.T) {
	data := make([]byte, 64<<10) // tens of microseconds, like a kernel's timed trial
	for range 20 {
		if took := Seconds(func() { sha256.Sum256(data) }); took <= 0 {
			t.Fatalf("it took %v seconds", took)
		}
	}
}

func TestTheUnitIsSeconds(t *testing.T) {
	if took := Seconds(func() { time.Sleep(100 * time.Millisecond) }); took < 0.05 || took > 60 {
		t.Errorf("a tenth of a second took %v", took)
	}
}

// Compute threads read it as they spin.
func TestReadingAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, func() { Start().Elapsed() }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
