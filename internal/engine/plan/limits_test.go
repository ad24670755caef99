package plan_test

import (
	"testing"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/engine/plan"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

func TestCacheLimitAndReserve(t *testing.T) {
	const gib = 1 << 30
	planFor := func(r plan.Request) base.Plan {
		p, err := plan.Make(r, plan.Model{Experts: 20 * gib, LeastCache: 1 << 20, FullCache: 20 * gib}, machine.Facts{AvailableMemory: 8 * gib, Threads: 1}, 0)
		if err != nil || len(p.Notices) > 0 {
			t.Fatalf("%+v: %v, %q", r, err, p.Notices)
		}
		return p
	}
	free := planFor(plan.Request{})
	for request, want := range map[plan.Request]int64{
		{CacheLimit: gib}: gib, {CacheLimit: 9 * gib}: free.Cache,
		{Reserve: 1}: free.Cache, {Reserve: 3 * gib}: free.Cache + free.Reserve - 3*gib, {Reserve: 9 * gib}: free.Cache + free.Reserve - 4*gib,
	} {
		if got := planFor(request).Cache; got != want {
			t.Errorf("%+v: a cache of %d, want %d", request, got, want)
		}
	}
}
