package bigmoe

import (
	"fmt"
	"strings"

	"github.com/bigmoe/bigmoe/internal/base"
)

// Lossy holds the options that change answers to gain speed: ExpertsUsed,
// DropCold and CacheAware. Its zero value is lossless. From a cold start with
// the same cache size, the same requests give the same answers.
type Lossy = base.Lossy

// Fidelity returns "lossless", or "lossy" and the options that make it so.
func (i Info) Fidelity() string {
	var on []string
	if i.Lossy.ExpertsUsed != 0 {
		on = append(on, fmt.Sprintf("n-expert-used %d", i.Lossy.ExpertsUsed))
	}
	if i.Lossy.DropCold != 0 {
		on = append(on, fmt.Sprintf("drop-cold-experts %g", i.Lossy.DropCold))
	}
	if i.Lossy.CacheAware != 0 {
		on = append(on, fmt.Sprintf("cache-aware %g", i.Lossy.CacheAware))
	}
	if len(on) == 0 {
		return "lossless"
	}
	return "lossy (" + strings.Join(on, ", ") + ")"
}
