package engine

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe/internal/size"
	"github.com/bigmoe/bigmoe/internal/synth"
	"github.com/bigmoe/bigmoe/internal/synth/synthtest"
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
	var e *Engine
	random, sizes := rand.New(rand.NewPCG(1, 1)), map[int64]bool{}
	config.Available = func() int64 { // called between layers
		e.governor.checked, e.governor.changed = time.Time{}, time.Time{}
		sizes[e.cache.Stats().Size] = true
		if random.IntN(4) == 0 {
			return 1 << 40
		}
		return e.governor.reserve/2 - 1
	}
	e = open(t, path, config)
	e.governor.reserve = 1 << 20 // so that it shrinks in several steps
	mustMatch(t, e, want)
	if len(sizes) < 4 {
		t.Errorf("the cache had only the sizes %v", sizes)
	}
}
