package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base/size"
)

// engineFlags adds the flags of every command that loads a model, and any more, and returns the options that they set.
func (a *app) engineFlags(flags *pflag.FlagSet, more ...func(*pflag.FlagSet, *bigmoe.Options)) *bigmoe.Options {
	o := &bigmoe.Options{Progress: a.status.Bytes, Notice: a.status.Notice}
	flags.SortFlags = false
	flags.Var(sizeFlag{&o.Memory, 0}, "memory", "cap on the whole process, such as 6G")
	flags.Var(sizeFlag{&o.Cache, size.MiB}, "cache-mb", "expert cache, in MiB or with a unit")
	flags.FuncP("ctx-size", "c", "cap the context at `N` tokens, such as 8192 or 8k (default: it grows as needed)", func(text string) (err error) {
		o.Context, err = size.ParseCount(text)
		return err
	})
	flags.IntVarP(&o.Threads, "threads", "t", 0, "compute threads (default: the fast physical cores)")
	flags.IntVar(&o.Batch, "ubatch", 0, "prompt tokens in one pass (default: planned)")
	flags.IntVar(&o.Readers, "io-threads", 0, "expert reads in flight (default 4)")
	flags.Func("dense-weights", "hold the dense weights as `anon` (default), ahwb (Android only, and its default), mmap or warm", func(text string) error {
		o.DenseWeights = bigmoe.DenseWeights(strings.ToLower(strings.TrimSpace(text)))
		return nil
	})
	flags.IntVar(&o.Lossy.ExpertsUsed, "n-expert-used", 0, "LOSSY: route each token to `N` experts")
	flags.Float64Var(&o.Lossy.DropCold, "drop-cold-experts", 0, "LOSSY: skip uncached experts with under `F`/k of a token's weight (0 to 1)")
	flags.BoolVar(&o.Lossy.DropInPrefill, "drop-in-prefill", false, "LOSSY: drop cold experts in the prompt too")
	flags.Float64Var(&o.Lossy.CacheAware, "cache-aware", 0, "LOSSY: favour cached experts with strength `L` (0 to 1; try 0.15)")
	flags.StringVar(&o.Lossy.CacheTypeK, "cache-type-k", "", "LOSSY: hold the context's keys as `TYPE`, such as q8_0, so that a longer one fits")
	flags.StringVar(&o.Lossy.CacheTypeV, "cache-type-v", "", "LOSSY: hold its values as `TYPE`")
	flags.BoolVar(&o.NoStream, "no-stream", false, "the baseline: stock llama.cpp, mapped, without repacking")
	flags.BoolVar(&o.NoLookahead, "no-lookahead", false, "do not read guessed experts early")
	flags.BoolVar(&o.NoKernels, "no-kernels", false, "use only ggml's kernels")
	flags.BoolVar(&o.NoDirectIO, "no-direct-io", false, "read through the page cache")
	flags.BoolVar(&o.NoAsyncIO, "no-async-io", false, "read with threads instead of the kernel's asynchronous interface")
	for _, add := range more {
		add(flags, o)
	}
	a.folderFlag(flags)
	flags.BoolVarP(&a.yes, "yes", "y", false, "download a large model without asking")
	return o
}

// sizeFlag is a size or "auto", which is stored as 0.
type sizeFlag struct {
	bytes *int64
	unit  int64 // of a bare number
}

func (f sizeFlag) Type() string { return "size" }

func (f sizeFlag) String() string {
	if *f.bytes == 0 {
		return "auto"
	}
	return size.Format(*f.bytes)
}

func (f sizeFlag) Set(text string) (err error) {
	*f.bytes, err = size.ParseOrAuto(text, f.unit)
	return err
}

// samplingFlags adds the samplers' flags. The function that it returns lays
// those that were given over a model's recommendation.
func samplingFlags(flags *pflag.FlagSet) func(bigmoe.Sampling) *bigmoe.Sampling {
	var given bigmoe.Sampling
	flags.Float64Var(&given.Temperature, "temp", 0, "temperature; 0 is greedy (default: the model's, or 0.8)")
	flags.IntVar(&given.TopK, "top-k", 0, "keep the k likeliest tokens; 0 is off (default: the model's, or 40)")
	flags.Float64Var(&given.TopP, "top-p", 0, "keep this much probability; 1 is off (default: the model's, or 0.95)")
	flags.Float64Var(&given.MinP, "min-p", 0, "drop tokens below this share of the likeliest (default: the model's, or 0.05)")
	flags.Float64Var(&given.RepeatPenalty, "repeat-penalty", 0, "1 is off (default: the model's, or 1)")
	flags.Float64Var(&given.FrequencyPenalty, "frequency-penalty", 0, "penalty for each recent use of a token")
	flags.Float64Var(&given.PresencePenalty, "presence-penalty", 0, "penalty for any recent use of a token")
	flags.IntVar(&given.PenaltyWindow, "repeat-last-n", 0, "tokens that the penalties look back on (default: the model's, or 64)")
	given.Seed = flags.Uint32("seed", 0, "random seed (default: a new one)")
	return func(s bigmoe.Sampling) *bigmoe.Sampling {
		for name, apply := range map[string]func(){
			"temp":              func() { s.Temperature = given.Temperature },
			"top-k":             func() { s.TopK = given.TopK },
			"top-p":             func() { s.TopP = given.TopP },
			"min-p":             func() { s.MinP = given.MinP },
			"repeat-penalty":    func() { s.RepeatPenalty = given.RepeatPenalty },
			"frequency-penalty": func() { s.FrequencyPenalty = given.FrequencyPenalty },
			"presence-penalty":  func() { s.PresencePenalty = given.PresencePenalty },
			"repeat-last-n":     func() { s.PenaltyWindow = given.PenaltyWindow },
			"seed":              func() { s.Seed = given.Seed },
		} {
			if flags.Changed(name) {
				apply()
			}
		}
		return &s
	}
}

// stateFlags adds the flags of the commands that hold conversations.
func stateFlags(flags *pflag.FlagSet, o *bigmoe.Options) {
	flags.StringVar(&o.StateDir, "state-dir", "", "keep long prompts' state in `DIR` (default: in the user's cache, and for a single prompt nowhere)")
	flags.Var(sizeFlag{&o.StateLimit, 0}, "state-limit", "cap on that folder; auto is a quarter of the disk's free space")
	flags.BoolVar(&o.NoStateStore, "no-state", false, "keep no prompt or chat on disk")
}

// folderFlag adds the user's own folder to the places that models are looked for in.
func (a *app) folderFlag(flags *pflag.FlagSet) {
	flags.StringVar(&a.modelFolder, "models", "", "also know the GGUF files and links in `DIR` by their names; the page and rm may delete them")
}

// explainFlagError says what a flag takes, where pflag would name Go's parser.
func explainFlagError(cmd *cobra.Command, err error) error {
	var invalid *pflag.InvalidValueError
	if !errors.As(err, &invalid) {
		return fmt.Errorf("%w; `%s --help` lists the flags", err, cmd.CommandPath())
	}
	flag, cause := invalid.GetFlag(), invalid.Unwrap()
	var number *strconv.NumError
	switch {
	case !errors.As(cause, &number):
		return fmt.Errorf("--%s: %w", flag.Name, cause)
	case errors.Is(cause, strconv.ErrRange):
		return fmt.Errorf("--%s: %s is out of range", flag.Name, number.Num)
	case flag.Value.Type() == "bool":
		return fmt.Errorf("--%s: %q is neither true nor false", flag.Name, number.Num)
	case flag.Value.Type() == "float64":
		return fmt.Errorf("--%s: %q is not a number such as 0.2", flag.Name, number.Num)
	}
	return fmt.Errorf("--%s: %q is not a whole number in plain digits", flag.Name, number.Num)
}
