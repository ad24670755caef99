package base

import (
	"fmt"
	"slices"
	"strings"
)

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
	// CacheTypeK and CacheTypeV quantise the context's keys and values, so that a longer one fits.
	// Each is one of CacheTypes, or empty for "f16", which is lossless.
	CacheTypeK, CacheTypeV string
}

// CacheTypes are the types that a context can be held in, from the largest to the smallest.
var CacheTypes = []string{"f16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"}

// CacheType returns a type's name as CacheTypes spells it, or "" for the lossless one.
func CacheType(name string) string {
	if name = strings.ToLower(strings.TrimSpace(name)); name == CacheTypes[0] {
		return ""
	}
	return name
}

// QuantisesContext reports whether keys or values are held in a lossy type.
func (l Lossy) QuantisesContext() bool {
	return CacheType(l.CacheTypeK) != "" || CacheType(l.CacheTypeV) != ""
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
	for _, name := range []string{CacheType(l.CacheTypeK), CacheType(l.CacheTypeV)} {
		if name != "" && !slices.Contains(CacheTypes, name) {
			return fmt.Errorf("the context cannot be held as %.20q; choose one of %s", name, strings.Join(CacheTypes, ", "))
		}
	}
	return nil
}
