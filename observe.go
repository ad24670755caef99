package bigmoe

import (
	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/expertcache"
)

type (
	// Layer is one routing of a token: its Block, its number of Experts and how many are Used.
	Layer = engine.Layer
	// Trace is the Routes and the Reads of one Step.
	Trace = engine.Trace
	// Activity is what the latest step did with an expert.
	Activity = expertcache.Activity
)

// The activities of an expert.
const (
	ExpertOnDisk  = expertcache.OnDisk
	ExpertCached  = expertcache.Cached // and not used
	ExpertHit     = expertcache.Hit
	ExpertFetched = expertcache.Fetched
)

// Experts returns the activity of each expert of each of Info.Layers, or nil
// without streaming. It takes some tens of microseconds and may be called at
// any time; from OnEvent it shows one whole step.
func (m *Model) Experts() [][]Activity {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.engine == nil {
		return nil
	}
	return m.engine.Activities()
}
