package plan

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

const mib = size.MiB

// qwen has the figures of Qwen3-30B-A3B.
var qwen = Model{
	Dense: 784 * mib, Tables: 167 * mib, Experts: 16740 * mib, TokenExperts: 1046 * mib, LeastCache: 3 * mib, FullCache: 16800 * mib,
	TrainedContext: 40960, State: Line{PerToken: 96 << 10}, Compute: Line{Fixed: 80 * mib, PerToken: 3 << 10},
}

func with(available int64) machine.Facts {
	return machine.Facts{AvailableMemory: available * mib, MemoryBound: "cgroup /a memory.high", Threads: 6, ThreadsReason: "6 fast cores"}
}

func must(t *testing.T, r Request, m Model, available int64) base.Plan {
	t.Helper()
	p, err := Make(r, m, with(available), 60*mib)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestDefaultLeavesRoomAndSaysWhy(t *testing.T) {
	p := must(t, Request{}, qwen, 6144)
	if p.Total() != p.Budget || p.Budget > 5700*mib || p.Cache < 3900*mib || p.Threads != 6 || p.Context != qwen.TrainedContext || p.DenseWeights != base.Anon {
		t.Errorf("%+v", p)
	}
	if why := p.Reasons[1].Why; !strings.Contains(why, "memory.high") || len(p.Notices) > 0 {
		t.Errorf("%q, %q", why, p.Notices)
	}
}

func TestTheContextGrowsAsFarAsItMay(t *testing.T) {
	for _, c := range []struct {
		cap, least, most int
		available        int64
		bound            base.ContextBound
	}{
		{0, 40960, 40960, 6144, base.BoundTraining},
		{8000, 8192, 8192, 6144, base.BoundAsked},
		{0, 16000, 24000, 3500, base.BoundMemory},
		{32768, 4096, 8192, 2000, base.BoundMemory},
	} {
		p, short := must(t, Request{Context: c.cap, Batch: 512}, qwen, c.available), must(t, Request{Context: 512, Batch: 512}, qwen, c.available)
		if p.Context < c.least || p.Context > c.most || p.ContextBound != c.bound || (len(p.Notices) > 0) != (p.Context < c.cap) {
			t.Errorf("%+v: %d tokens by %s, with %q", c, p.Context, p.ContextBound, p.Notices)
		}
		if short.Cache-p.Cache > 4*mib || p.Cache-p.CacheAtLimit != qwen.Longest(p)-p.State-p.Compute {
			t.Errorf("%+v: a cache of %d, and %d at the limit; a short context leaves %d", c, p.Cache, p.CacheAtLimit, short.Cache)
		}
	}
}

func TestRequestsAreHeldToWhatFits(t *testing.T) {
	if p := must(t, Request{Memory: 3072 * mib}, qwen, 20000); p.Total() != 3072*mib {
		t.Errorf("--memory: %+v", p)
	}
	if p := must(t, Request{Memory: 65536 * mib}, qwen, 4000); p.Total() > 4000*mib {
		t.Errorf("--memory beyond the machine: %+v", p)
	}
	if p := must(t, Request{Cache: 1000 * mib}, qwen, 20000); p.Cache != 1000*mib {
		t.Errorf("--cache-mb: %+v", p)
	}
	if p := must(t, Request{Cache: 9000 * mib}, qwen, 4000); p.Total() > p.Budget || len(p.Notices) != 1 {
		t.Errorf("--cache-mb beyond the machine: %+v", p)
	}
}

func TestSaysHowEachKindOfModelRuns(t *testing.T) {
	if p := must(t, Request{}, qwen, 64000); p.Cache != qwen.FullCache || p.Batch != BaseBatch || !strings.Contains(p.Summary, "fit in memory") {
		t.Errorf("%+v", p)
	}
	if p := must(t, Request{}, Model{Dense: 4000 * mib}, 8000); p.Cache != 0 || p.DenseWeights != base.Anon || !strings.Contains(p.Summary, "dense model") {
		t.Errorf("%+v", p)
	}
	if p := must(t, Request{}, qwen, 1200); p.DenseWeights != base.Mmap || len(p.Notices) != 1 || !strings.Contains(p.Notices[0], "784 MiB") {
		t.Errorf("%+v", p)
	}
	_, err := Make(Request{Expect: 32768}, qwen, with(2000), 60*mib)
	if e, ok := errors.AsType[*base.MemoryError](err); !ok || e.Need < 3072*mib || !strings.Contains(err.Error(), "32768 tokens") {
		t.Error(err)
	}
}

func TestNoPlanExceedsItsLimits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	maybe := func(n int64) int64 { return random.Int64N(n) * random.Int64N(2) }
	for range 5000 {
		m, available := qwen, 200+random.Int64N(30000)
		m.Dense, m.State.Fixed, m.NeedsCheckpoints = random.Int64N(9000*mib), maybe(300*mib), random.IntN(2) == 0
		r := Request{Memory: maybe(20000 * mib), Cache: maybe(20000 * mib), Context: int(maybe(50000)), Batch: int(maybe(4096)), Checkpoints: 3}
		p, err := Make(r, m, with(available), 60*mib)
		if _, refused := errors.AsType[*base.MemoryError](err); refused {
			continue
		}
		atLimit := p.Program + m.Longest(p) + p.CacheAtLimit
		if p.DenseWeights != base.Mmap { // or else its pages give way too
			atLimit += p.Dense
		}
		if err != nil || max(p.Total(), atLimit) > p.Budget || p.Budget >= (available+60)*mib || r.Memory > 0 && p.Budget > r.Memory ||
			p.CacheAtLimit < m.LeastCache || p.CacheAtLimit > p.Cache || p.Context < r.Context && len(p.Notices) == 0 || p.Batch > p.Context {
			t.Fatalf("%+v with %d MiB: %+v, %v", r, available, p, err)
		}
	}
}

func TestOnlyAndroidHasHardwareBuffers(t *testing.T) {
	facts := with(6144)
	if _, err := Make(Request{Dense: base.Ahwb}, qwen, facts, 0); err == nil || !strings.Contains(err.Error(), "only Android") {
		t.Errorf("elsewhere: %v", err)
	}
	facts.HardwareBuffers = true
	for asked, want := range map[base.DenseWeights]base.DenseWeights{"": base.Ahwb, base.Ahwb: base.Ahwb, base.Anon: base.Anon} {
		if p, err := Make(Request{Dense: asked}, qwen, facts, 0); err != nil || p.DenseWeights != want {
			t.Errorf("%q gave %q, %v", asked, p.DenseWeights, err)
		}
	}
}
