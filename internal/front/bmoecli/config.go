package bmoecli

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base/size"
)

// config is what the flags and the environment ask for.
type config struct {
	path, prompt                    string
	tokens, threads, context, batch int
	chatml, noThink                 bool
	progress, session, verbose      bool
	csv, routeTrace, ioTrace        string

	temperature, topP float64
	topK              int
	seed              int64

	stream, autoCache, forceCache, buffered bool
	cacheMiB, floorMiB, ceilingMiB          int64
	readers                                 int
	dense                                   string
	lossy                                   bigmoe.Lossy

	// These are checked as bmoe-cli checks them, and do not change how the model runs.
	overlap, twoWave, predictPrefetch, predictLog       bool
	prefetch, predictMax, routeAhead, draft, ngramMatch int
	speculation                                         string
	mtpLeast                                            float64

	reply   string // to print instead of running
	notices []string
}

func (c *config) notice(format string, args ...any) {
	c.notices = append(c.notices, fmt.Sprintf(format, args...))
}

func (c *config) cached() bool { return c.stream && (c.autoCache || c.cacheMiB > 0) }

func (c *config) prefetching() bool { return c.prefetch > 0 || c.predictPrefetch }

// settle refuses what bmoe-cli refuses, and sets aside, with a notice, what cannot apply.
func (c *config) settle() error {
	uncached, speculating := c.stream && !c.cached(), c.speculation != ""
	for _, rule := range []struct {
		broken bool
		why    string
	}{
		{c.path == "", "name a model with -m"},
		{c.routeAhead > 0, "--route-ahead is not offered, as its answers depend on timing: use --cache-aware 0.15 instead"},
		{c.batch > c.context, "--ubatch cannot exceed --ctx-size"},
		{c.temperature > 0 && c.topP == 0, "--top-p must be above 0"},
		{speculating && c.temperature > 0, "--mtp and --ngram need greedy decoding: leave out --temp"},
		{speculating && c.batch != 0 && c.batch <= c.draft, "--ubatch must be 0 or above --draft"},
		{c.speculation == "ngram" && c.mtpLeast != 0, "--mtp-p-min cannot be combined with --ngram"},
		{!c.stream && (c.overlap || c.predictPrefetch || c.predictLog), "--overlap, --predict-prefetch and --predict-log need --moe-stream"},
		{c.stream && c.cacheMiB > 0 && c.cacheMiB < 1500 && !c.forceCache, "--cache-mb from 1 to 1499 needs --force-cache"},
		{c.stream && c.twoWave && !c.overlap, "--io-two-wave needs --overlap"},
		{c.prefetch > 0 && c.predictPrefetch, "--prefetch cannot be combined with --predict-prefetch"},
		{uncached && (c.twoWave || c.prefetching()), "--io-two-wave, --prefetch and --predict-prefetch need a cache: add --cache-mb auto"},
		{uncached && c.lossy.NeedsCache(), "--drop-cold-experts and --cache-aware need a cache: add --cache-mb auto"},
	} {
		if rule.broken {
			return errors.New(rule.why)
		}
	}
	if c.seed < 0 {
		c.seed = randomSeed
	}
	if !c.stream {
		if c.lossy.NeedsCache() {
			c.notice("--drop-cold-experts and --cache-aware have no effect without --moe-stream")
		}
		if c.routeTrace != "" || c.ioTrace != "" {
			c.notice("no trace is written without --moe-stream")
		}
		c.lossy, c.routeTrace, c.ioTrace = bigmoe.Lossy{ExpertsUsed: c.lossy.ExpertsUsed}, "", ""
		return nil
	}
	if uncached {
		c.notice("without a cache nearly every expert is read again for each token: add --cache-mb auto")
	}
	if c.prefetching() {
		c.notice("BigMoe's lookahead, which is always on, takes the place of --prefetch and --predict-prefetch")
	}
	if c.dense == "ahwb" && runtime.GOOS != "android" {
		c.notice("--dense-weights ahwb is taken as anon, as this is not Android")
		c.dense = "anon"
	}
	if c.lossy.DropCold == 0 {
		c.lossy.DropNoRescale = false
	}
	return nil
}

// options keeps nothing on disk, as bmoe-cli's users expect no prompt to outlive the process.
func (c *config) options() bigmoe.Options {
	o := bigmoe.Options{Context: c.context, Batch: c.batch, Threads: c.threads, Lossy: c.lossy, NoStream: !c.stream, NoStateStore: true}
	if !c.stream {
		return o
	}
	o.Readers, o.NoDirectIO, o.DenseWeights = c.readers, c.buffered, bigmoe.DenseWeights(c.dense)
	if c.autoCache {
		o.CacheLimit, o.Reserve = c.ceilingMiB*size.MiB, c.floorMiB*size.MiB
	} else {
		o.Cache = max(1, c.cacheMiB*size.MiB) // 1 asks for the least
	}
	return o
}

func (c *config) sampling() *bigmoe.Sampling {
	if c.temperature <= 0 {
		return &bigmoe.Sampling{}
	}
	s := &bigmoe.Sampling{Temperature: c.temperature, TopK: c.topK, TopP: c.topP}
	if c.seed != randomSeed {
		s.Seed = new(uint32(c.seed))
	}
	return s
}
