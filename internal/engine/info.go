package engine

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/flash"
)

// Info describes the model and how it runs, but for how it chats and how long it took to load.
func (e *Engine) Info() base.Info {
	info := base.Info{
		Path: e.file.Shards[0], Name: e.file.Name, Architecture: e.file.Architecture, Size: e.file.Size, ExpertBytes: e.facts.Experts,
		VocabularySize: e.model.Vocab.Size(), DenseBytes: e.facts.Dense, RoutedBytes: e.facts.TokenExperts,
		Lossless: e.lossy() == base.Lossy{}, Lossy: e.lossy(), Layers: e.layers, Sampling: recommendedSampling(e.file.Values), Plan: e.plan,
	}
	add := func(name string, value any) {
		info.Settings = append(info.Settings, base.Setting{Name: name, Value: fmt.Sprint(value)})
	}
	p := e.plan
	add("llama_cpp", llama.Version())
	add("cpu_variant", llama.CPUVariant())
	add("platform", runtime.GOOS+"-"+runtime.GOARCH)
	add("model", filepath.Base(info.Path))
	add("architecture", info.Architecture)
	add("model_bytes", info.Size)
	add("lossless", info.Lossless)
	if l := info.Lossy; !info.Lossless {
		if len(e.layers) > 0 {
			add("n_expert_used", e.layers[0].Used)
		}
		add("drop_cold_experts", l.DropCold)
		add("drop_in_prefill", l.DropInPrefill)
		add("drop_rescale", !l.DropNoRescale)
		add("cache_aware", l.CacheAware)
		add("cache_type_k", llama.CacheType(l.CacheTypeK))
		add("cache_type_v", llama.CacheType(l.CacheTypeV))
	}
	add("stream", !p.Stock)
	add("threads", p.Threads)
	add("context", p.Context)
	add("batch", p.Batch)
	add("dense_weights", p.DenseWeights)
	if !p.Stock {
		info.DirectIO = e.io() != "buffered"
		add("budget_bytes", p.Budget)
		add("planned_bytes", p.Total())
		add("cache_bytes", p.Cache)
		add("io", e.io())
		add("readers", p.Readers)
		add("lookahead", !e.config.NoLookahead)
		add("kernels", cmp.Or(strings.Join(e.kernels, ", "), "none"))
	}
	return info
}

func recommendedSampling(values map[string]any) base.Sampling {
	number := func(key string, fallback float64) float64 {
		switch value := values["general.sampling."+key].(type) {
		case float64:
			return value
		case int64:
			return float64(value)
		}
		return fallback
	}
	s := base.Sampling{
		Temperature: number("temp", 0.8), TopK: max(0, int(number("top_k", 40))), TopP: number("top_p", 0.95), MinP: number("min_p", 0.05),
		RepeatPenalty: number("penalty_repeat", 1), PenaltyWindow: max(0, int(number("penalty_last_n", 64))),
	}
	if s.Check() != nil {
		return recommendedSampling(nil)
	}
	return s
}

// io says how experts are read.
func (e *Engine) io() string {
	if slices.ContainsFunc(e.files.Shards, func(f *flash.File) bool { return !f.Direct() }) {
		return "buffered"
	} else if e.queue.Async() {
		return "direct-async"
	}
	return "direct"
}
