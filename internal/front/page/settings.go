package page

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base/size"
)

// settings are the options that the page may choose. One that is absent stays as the program was started.
type settings struct {
	Memory       string  `json:"memory"`
	Cache        string  `json:"cache"`
	Context      *int    `json:"context"`
	Threads      *int    `json:"threads"`
	Batch        *int    `json:"batch"`
	Readers      *int    `json:"readers"`
	DenseWeights *string `json:"dense_weights"`
	Lookahead    *bool   `json:"lookahead"`
	Stream       *bool   `json:"stream"`

	ExpertsUsed *int     `json:"experts_used"`
	DropCold    *float64 `json:"drop_cold"`
	CacheAware  *float64 `json:"cache_aware"`
	CacheTypeK  *string  `json:"cache_type_k"`
	CacheTypeV  *string  `json:"cache_type_v"`
}

// over checks what it can now, so that a slip does not cost the model that is loaded.
func (s settings) over(o bigmoe.Options) (bigmoe.Options, error) {
	set(&o.Context, s.Context)
	set(&o.Threads, s.Threads)
	set(&o.Batch, s.Batch)
	set(&o.Readers, s.Readers)
	set((*string)(&o.DenseWeights), s.DenseWeights)
	set(&o.Lossy.ExpertsUsed, s.ExpertsUsed)
	set(&o.Lossy.DropCold, s.DropCold)
	set(&o.Lossy.CacheAware, s.CacheAware)
	set(&o.Lossy.CacheTypeK, s.CacheTypeK)
	set(&o.Lossy.CacheTypeV, s.CacheTypeV)
	if s.Lookahead != nil {
		o.NoLookahead = !*s.Lookahead
	}
	if s.Stream != nil {
		o.NoStream = !*s.Stream
	}
	err := cmp.Or(setSize(&o.Memory, "the memory limit", s.Memory, 0), setSize(&o.Cache, "the expert cache", s.Cache, size.MiB))
	return o, cmp.Or(err, o.Check())
}

func set[T any](option, chosen *T) {
	if chosen != nil {
		*option = *chosen
	}
}

func setSize(option *int64, name, text string, unit int64) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	bytes, err := size.ParseOrAuto(text, unit)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	*option = bytes
	return nil
}
