package plan

import (
	"cmp"
	"fmt"
	"sort"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/base/size"
)

// A context's addresses are reserved at once, and its memory is touched only as a conversation
// grows. So a plan starts with a short one, and says how far the cache can give way.

// startContext sets Context to the most that is wanted, for limitContext to lower.
func (p *planner) startContext() {
	p.Context, p.ContextBound = cmp.Or(p.m.TrainedContext, UsualContext), base.BoundTraining
	if p.r.Context != 0 {
		p.Context, p.ContextBound = p.r.Context, base.BoundAsked
	}
	p.Context = roundUp(min(p.Context, MaxContext))
	if most := cmp.Or(p.m.Reservable, roundUp(int(max(1, p.Budget/max(p.m.State.PerToken, 16*cellBytes))))); most < p.Context {
		p.Context, p.ContextBound = most, base.BoundMemory
	}
	p.Program += cellBytes * int64(p.Context)
	p.explain("program", size.Format(p.Program), "code, tokenizer and scratch memory")
	p.start = cmp.Or(roundUp(p.r.Expect), min(p.Context, shortContext))
	p.Context = max(p.Context, p.start)
	p.Batch, p.Checkpoints = min(cmp.Or(p.r.Batch, BaseBatch), p.longestBatch()), p.r.Checkpoints
	if p.fit(); p.m.TrainedContext != 0 && p.r.Context > p.m.TrainedContext {
		p.notice("the model was trained for a context of %d tokens; its answers may suffer beyond that", p.m.TrainedContext)
	}
}

func roundUp(tokens int) int { return (tokens + ContextUnit - 1) / ContextUnit * ContextUnit }

// longestBatch returns the longest prompt that there can be.
func (p *planner) longestBatch() int {
	if p.r.Expect != 0 {
		return p.start
	}
	return p.Context
}

// fit sets the memory of the short context for the batch.
func (p *planner) fit() { p.State, p.Compute = p.m.Context(p.start, p.Batch) }

// growth returns what a context that may grow to that length takes beyond the short one.
func (p *planner) growth(tokens int) int64 {
	longest := p.Plan
	longest.Context = tokens
	return p.m.Longest(longest) - p.State - p.Compute
}

// limitContext lowers Context to what that much more memory holds.
func (p *planner) limitContext(memory int64) {
	wanted := p.Context
	steps := sort.Search((wanted-p.start)/ContextUnit, func(i int) bool { return p.growth(p.start+(i+1)*ContextUnit) > memory })
	if p.Context = p.start + steps*ContextUnit; p.Context < wanted {
		p.ContextBound = base.BoundMemory
	}
	if p.Context < p.r.Context {
		p.notice("memory holds a context of %d tokens, not the %d that were asked for", p.Context, p.r.Context)
	}
	if p.Batch > p.Context {
		p.Batch = p.Context
		p.fit()
	}
	why := map[base.ContextBound]string{base.BoundTraining: "what the model was trained for", base.BoundMemory: "what memory allows", base.BoundAsked: "the cap that was asked for"}
	p.explain("context", fmt.Sprintf("%d tokens", p.Context), "it grows as needed, up to %s", why[p.ContextBound])
}

// shareWithContext lets the context grow into the cache's room, and into that many bytes of mapped pages.
func (p *planner) shareWithContext(room, pages int64) {
	// Enough is left for reads to overlap with computing.
	floor := min(p.Cache, max(p.m.LeastCache, min(p.m.TokenExperts/4, room/8)))
	if one := p.m.checkpoint(p.Context); p.Checkpoints > 0 && one > 0 { // more keep several conversations warm
		p.Checkpoints = int(min(max(room/8/one, int64(p.Checkpoints)), mostCheckpoints))
	}
	p.limitContext(max(pages, room-floor))
	taken := max(0, p.growth(p.Context)-pages)
	p.CacheAtLimit = max(min(p.Cache, p.m.LeastCache), min(p.Cache, room-taken))
	if p.Cache > 0 {
		p.explain("cache at the limit", size.Format(p.CacheAtLimit), "it gives way as the context grows to %s, and comes back when that is short again", size.Format(p.m.Longest(p.Plan)))
	}
}
