// Package quality measures what the lossy options cost and save on one model,
// by running it with and without them.
//
// The lossy run comes first, so that an option which the model refuses is
// refused at once. Both start with an empty cache of the same size.
package quality

import (
	"errors"
	"fmt"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/base/size"
)

// Progress follows a run, in tokens or problems.
type Progress func(task string, done, total int)

// A Report compares two runs. With no lossy option there is only the lossless one.
type Report struct {
	Version  int    `json:"version"`
	Model    string `json:"model"`
	Fidelity string `json:"fidelity"`
	Tokens   int    `json:"tokens,omitempty"`   // of a text, that were scored
	Problems int    `json:"problems,omitempty"` // of GSM8K

	Lossless *Run `json:"lossless_run"`
	Lossy    *Run `json:"lossy_run"`

	Divergence *Divergence `json:"divergence,omitempty"`
	Flips      *Flips      `json:"flips,omitempty"`
	// BytesSaved and TimeSaved are shares of the lossless run's, for each token.
	BytesSaved base.Maybe[float64] `json:"bytes_saved"`
	TimeSaved  base.Maybe[float64] `json:"time_saved"`

	Notes []string `json:"notes"`
}

// A Run is one pass over a text or over the problems.
type Run struct {
	Perplexity *Estimate `json:"perplexity,omitempty"`
	Grades     *Grades   `json:"gsm8k,omitempty"`

	CacheBytes      int64               `json:"cache_bytes"`
	ContextBytes    int64               `json:"context_bytes"` // of a text's context, or the first 512 tokens of a problem's
	HitRate         base.Maybe[float64] `json:"cache_hit_rate"`
	ReadPerToken    base.Maybe[float64] `json:"read_bytes_per_token"`
	SecondsPerToken base.Maybe[float64] `json:"seconds_per_token"`

	lossy              bigmoe.Lossy // in force
	holdsAll, buffered bool
}

func newRun(info bigmoe.Info) *Run {
	return &Run{CacheBytes: info.Plan.Cache, ContextBytes: info.Plan.State, lossy: info.Lossy, holdsAll: info.Plan.Cache >= info.ExpertBytes, buffered: !info.DirectIO}
}

func (r *Run) account(decode base.Step) {
	r.HitRate, r.ReadPerToken = decode.HitRate(), decode.ReadPerToken()
	r.SecondsPerToken = base.Ratio(base.Measured(decode.Wall.Seconds()), base.Measured(int64(decode.Tokens)))
}

// bothRuns calls run with the options as given, and then without the lossy ones if there were any.
func bothRuns(path string, options bigmoe.Options, run func(bigmoe.Options) (*Run, error)) (*Report, error) {
	if options.NoStream {
		return nil, errors.New("quality compares two streamed runs, so streaming cannot be off")
	}
	first, err := run(options)
	if err != nil {
		return nil, err
	}
	r := &Report{Version: 1, Model: path, Fidelity: bigmoe.Info{Lossy: first.lossy}.Fidelity(), Lossless: first, Notes: []string{}}
	if first.lossy == (bigmoe.Lossy{}) {
		r.note("no lossy option is in force, so there is nothing to compare: add --cache-aware 0.15, --cache-type-k q8_0, --drop-cold-experts F, or --n-expert-used N with another N than the model's")
		return r, nil
	}
	options.Lossy, options.Cache = bigmoe.Lossy{}, first.CacheBytes
	r.Lossy = first
	if r.Lossless, err = run(options); err != nil {
		return nil, err
	}
	r.BytesSaved, r.TimeSaved = saved(first.ReadPerToken, r.Lossless.ReadPerToken), saved(first.SecondsPerToken, r.Lossless.SecondsPerToken)
	if first.holdsAll && first.lossy.NeedsCache() {
		r.note("the cache holds every expert, so an option that avoids misses has little to do once it is warm: to see its effect with less memory, lower --cache-mb")
	}
	if first.buffered {
		r.note("reads went through the page cache, which the lossy run warmed for the lossless one, so the times do not compare")
	}
	if r.Lossless.CacheBytes < first.CacheBytes-first.CacheBytes/100 {
		r.note("memory ran short and left the lossless run a cache of only %s, so bytes and times do not compare: set a --cache-mb that fits", size.Format(r.Lossless.CacheBytes))
	}
	return r, nil
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func saved(lossy, lossless base.Maybe[float64]) base.Maybe[float64] {
	share := base.Ratio(lossy, lossless)
	share.Value = 1 - share.Value
	return share
}

func task(lossy bigmoe.Lossy, what string) string {
	return what + ", " + bigmoe.Info{Lossy: lossy}.Fidelity()
}
