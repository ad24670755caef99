package engine

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

func TestGovernor(t *testing.T) {
	g, start := governor{reserve: 600 * size.MiB, least: 10 * size.MiB, most: 4000 * size.MiB}, time.Now()
	current := g.most
	for _, c := range []struct {
		why                          string
		second, available, swap, mib int64
		full                         bool
	}{
		{"the reserve is there", 0, 600, 0, 4000, true},
		{"a little of it is used", 1, 400, 0, 4000, true},
		{"most of it is gone", 2, 100, 0, 3000, true},
		{"too soon to grow", 3, 2600, 0, 3000, true},
		{"no use for more", 9, 2600, 0, 3000, false},
		{"room again", 10, 1600, 0, 3500, true},
		{"never beyond the plan", 20, 9000, 0, 4000, true},
		{"we are being swapped", 21, 9000, 100, 3500, true},
		{"but no further", 22, 700, 100, 3500, true},
	} {
		current = g.next(start.Add(time.Duration(c.second)*time.Second), current, c.available*size.MiB, c.swap*size.MiB, c.full)
		if current != c.mib*size.MiB {
			t.Fatalf("%s: %d MiB, want %d", c.why, current/size.MiB, c.mib)
		}
	}
}

func TestPressureChangesNoLogit(t *testing.T) {
	path, config := synthtest.Model(t, synth.Spec{ExpertTypes: mixed}), small()
	config.Cache, config.Batch = 6<<20, 8
	want := stock(t, path, config, 30, 30, 30)
	e := open(t, path, config)
	e.stopTouching()
	random, sizes := rand.New(rand.NewPCG(1, 1)), map[int64]bool{}
	e.config.available = func() int64 { // called between layers
		e.governor.checked, e.governor.changed = time.Time{}, time.Time{}
		sizes[e.cache.Stats().Size] = true
		if random.IntN(4) == 0 {
			return 1 << 40
		}
		return e.governor.reserve/2 - 1
	}
	e.governor.reserve, e.governor.fixed = 1<<20, -1<<40 // so that it shrinks in several steps
	mustMatch(t, e, want)
	if len(sizes) < 4 {
		t.Errorf("the cache had only the sizes %v", sizes)
	}
}

// The other program is a twin: it planned at the same moment, and takes as much as this one has by the OS's count.
func TestTwoProgramsThatPlannedTogetherFitTogether(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("counts on how Linux reports memory")
	}
	const reserve = 64 * size.MiB
	config := small()
	config.Cache, config.Poison = 0, false
	var before, free int64
	taken := func() int64 { return 2 * (machine.Usage().RSS - before) }
	config.available = func() int64 { return free - taken() }
	config.Planned = func(p *base.Plan) error {
		before = machine.Usage().RSS
		p.Reserve, free = reserve, p.Total()-before+reserve
		return nil
	}
	e := open(t, synthtest.Model(t, synth.Spec{Layers: 12, Experts: 256}), config)
	var most int64
	for now := taken(); now > most+size.MiB; now = taken() { // idle, as a server is at first, until it takes no more
		most = now
		time.Sleep(300 * time.Millisecond)
	}
	for batch := range slices.Chunk(madeUpPrompt(224, 200), 32) {
		if _, err := e.Decode(t.Context(), batch, 1); err != nil {
			t.Fatal(err)
		}
		most = max(most, taken())
	}
	if most > free {
		t.Errorf("they took %s of %s", size.Format(most), size.Format(free))
	}

	e.stopTouching()
	if free = 0; !errors.Is(e.checkRoom(), errMemoryTaken) {
		t.Error("a load would go on with no memory left")
	}
}
