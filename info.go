package bigmoe

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llamadist"
	"github.com/bigmoe/bigmoe/internal/prompt"
	"github.com/bigmoe/bigmoe/internal/statestore"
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
	LoadTime time.Duration
	// Settings are all that is needed to repeat a measurement.
	Settings []Setting
}

func describe(e *engine.Engine, prompts *prompt.Builder, o Options, loadTime time.Duration) Info {
	info := Info{
		Path: e.File.Shards[0], Name: e.File.Name, Architecture: e.File.Architecture, Size: e.File.Size, ExpertBytes: e.Facts.Experts,
		HasTemplate: prompts.HasTemplate(), HasTools: prompts.SupportsTools(), Lossless: e.Lossy() == Lossy{}, Lossy: e.Lossy(), Layers: e.Layers,
		VocabularySize: e.Model.Vocab.Size(), DenseBytes: e.Facts.Dense, RoutedBytes: e.Facts.TokenExperts,
		Sampling: recommendedSampling(e.File.Values), ThinkingSwitch: prompts.ThinkingSwitch(), Plan: e.Plan, LoadTime: loadTime,
	}
	add := func(name string, value any) {
		info.Settings = append(info.Settings, Setting{Name: name, Value: fmt.Sprint(value)})
	}
	p := e.Plan
	add("bigmoe", Version())
	add("llama_cpp", llama.Version())
	add("cpu_variant", llama.CPUVariant())
	add("platform", runtime.GOOS+"-"+runtime.GOARCH)
	add("model", filepath.Base(info.Path))
	add("architecture", info.Architecture)
	add("model_bytes", info.Size)
	add("lossless", info.Lossless)
	if l := info.Lossy; !info.Lossless {
		add("n_expert_used", e.Layers[0].Used)
		add("drop_cold_experts", l.DropCold)
		add("drop_in_prefill", l.DropInPrefill)
		add("drop_rescale", !l.DropNoRescale)
		add("cache_aware", l.CacheAware)
	}
	add("stream", !p.Stock)
	add("threads", p.Threads)
	add("context", p.Context)
	add("batch", p.Batch)
	add("dense_weights", p.DenseWeights)
	if !p.Stock {
		add("budget_bytes", p.Budget)
		add("planned_bytes", p.Total())
		add("cache_bytes", p.Cache)
		add("io", e.IO())
		add("readers", p.Readers)
		add("lookahead", !o.NoLookahead)
		add("kernels", cmp.Or(strings.Join(e.Kernels(), ", "), "none"))
	}
	return info
}

func recommendedSampling(values map[string]any) Sampling {
	number := func(key string, fallback float64) float64 {
		switch value := values["general.sampling."+key].(type) {
		case float64:
			return value
		case int64:
			return float64(value)
		}
		return fallback
	}
	s := Sampling{
		Temperature: number("temp", 0.8), TopK: max(0, int(number("top_k", 40))), TopP: number("top_p", 0.95), MinP: number("min_p", 0.05),
		RepeatPenalty: number("penalty_repeat", 1), PenaltyWindow: max(0, int(number("penalty_last_n", 64))),
	}
	if checkSampling(s) != nil {
		return recommendedSampling(nil)
	}
	return s
}

// store returns where the session keeps long prefixes, or nil.
func (o Options) store(e *engine.Engine) *statestore.Store {
	// Routing by the cache must not depend on what an earlier process left behind.
	if o.NoStateStore || o.Only != nil || o.Lossy.NeedsCache() {
		return nil
	}
	dir := o.StateDir
	if dir == "" {
		cache, err := llamadist.CacheDir()
		if err != nil {
			o.notice(fmt.Sprintf("prompts will not be kept across restarts: %v", err))
			return nil
		}
		dir = filepath.Join(cache, "states")
	}
	// The context's length decides how some models scale positions.
	key := func(identity []string) string {
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, identity, llama.Version(), llama.CPUVariant(), e.Plan.Context, e.Lossy().ExpertsUsed)))
	}
	files := e.Files()
	return &statestore.Store{Dir: dir, Key: key(files.Identity()), Limit: cmp.Or(o.StateLimit, 4<<30), KeyV1: key(files.IdentityV1()), UntouchedSince: files.UntouchedSince}
}
