package bigmoe

import (
	"fmt"
	"strings"
	"time"
)

// Info describes an open model.
type Info struct {
	Path, Name, Architecture string
	Size, ExpertBytes        int64
	HasTemplate, HasTools    bool
	ThinkingSwitch           ThinkingSwitch
	VocabularySize           int
	// DenseBytes are the weights that every token uses, and RoutedBytes the experts that one token is routed to.
	DenseBytes, RoutedBytes int64
	// Lossless reports that every logit has stock llama.cpp's bits.
	Lossless bool
	Lossy    Lossy // the lossy options in force
	Layers   []Layer
	// Sampling is what the model's file recommends, and llama.cpp's defaults where it is silent.
	Sampling Sampling
	Plan     Plan
	// DirectIO reports that experts are read past the page cache.
	DirectIO bool
	LoadTime time.Duration
	// Settings are all that is needed to repeat a measurement.
	Settings []Setting
}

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
	if i.Lossy.CacheTypeK != "" {
		on = append(on, "cache-type-k "+i.Lossy.CacheTypeK)
	}
	if i.Lossy.CacheTypeV != "" {
		on = append(on, "cache-type-v "+i.Lossy.CacheTypeV)
	}
	if len(on) == 0 {
		return "lossless"
	}
	return "lossy (" + strings.Join(on, ", ") + ")"
}
