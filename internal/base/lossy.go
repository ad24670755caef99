package base

import "fmt"

// Lossy trades quality for speed. Its zero value changes nothing.
type Lossy struct {
	// ExpertsUsed routes each token to this many experts instead of the model's own number.
	ExpertsUsed int
	// DropCold skips a routed expert that is not cached and has less than
	// DropCold/k of the token's routing weight, never the strongest, and scales up the rest.
	DropCold float64
	// DropInPrefill drops in the prompt too, and DropNoRescale leaves the other weights as they are.
	DropInPrefill, DropNoRescale bool
	// CacheAware raises the selection scores of cached experts, and of the
	// router's own first two, by this share of the layer's usual range of scores
	// (Skliar et al., arXiv 2412.00099). It applies to generated tokens.
	CacheAware float64
}

// NeedsCache reports whether routing depends on what is cached.
func (l Lossy) NeedsCache() bool { return l.DropCold > 0 || l.CacheAware > 0 }

// Check refuses values that mean nothing.
func (l Lossy) Check() error {
	share := func(f float64) bool { return f >= 0 && f <= 1 }
	switch {
	case l.ExpertsUsed < 0:
		return fmt.Errorf("the number of experts to use cannot be %d", l.ExpertsUsed)
	case !share(l.DropCold):
		return fmt.Errorf("the threshold for dropping cold experts must be between 0 and 1, not %g", l.DropCold)
	case !share(l.CacheAware):
		return fmt.Errorf("the strength of cache-aware routing must be between 0 and 1, not %g", l.CacheAware)
	}
	return nil
}
