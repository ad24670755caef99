package bmoecli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// A flag is one of bmoe-cli's. Its value, if it takes one, is always the next argument.
type flag struct {
	names string // separated by ", "
	value string // the value's name in the help; empty for a switch
	env   string // the variable that stands in for the flag
	set   func(string) error
	help  string
}

// A choiceError is one of the two mistakes for which bmoe-cli exits with 2.
type choiceError struct{ error }

const randomSeed = math.MaxUint32

func defaults() *config {
	return &config{
		prompt: "The capital of Japan is", tokens: 128, threads: 4, context: 2048,
		topK: 40, topP: 0.95, seed: randomSeed,
		readers: 4, dense: "anon",
		draft: 3, ngramMatch: 3, predictMax: 2,
	}
}

func (c *config) flags() []flag {
	const most = math.MaxInt32
	return []flag{
		{"-m, --model", "PATH", "", text(&c.path), "the GGUF file, or any of its shards (required)"},
		{"-p, --prompt", "TEXT", "", text(&c.prompt), "the prompt"},
		{"-n, --n-predict", "N", "", integer(&c.tokens, 1, most), "most tokens to generate (128)"},
		{"-t, --threads", "N", "", integer(&c.threads, 1, most), "compute threads (4)"},
		{"-c, --ctx-size", "N", "", integer(&c.context, 1, most), "context, which must hold the prompt, -n and 8 more (2048)"},
		{"--ubatch", "N", "", integer(&c.batch, 0, most), "prompt tokens in one pass (0: planned)"},
		{"--chatml", "", "", on(&c.chatml), "apply the model's chat template"},
		{"--no-think", "", "", on(&c.noThink), "ask the model not to reason"},
		{"--progress", "", "BMOE_PROGRESS", on(&c.progress), "print a BMOE_PROGRESS line for each token"},
		{"--session", "", "", on(&c.session), "serve JSON requests from standard input"},
		{"--temp", "F", "", number(&c.temperature, math.Inf(-1), 100), "temperature (0: greedy)"},
		{"--top-k", "N", "", integer(&c.topK, 0, 1<<30), "keep the k likeliest tokens; 0 is off (40)"},
		{"--top-p", "F", "", number(&c.topP, 0, 1), "keep this much probability (0.95)"},
		{"--seed", "N", "", integer(&c.seed, -1, randomSeed), "random seed (4294967295: a new one)"},

		{"--moe-stream", "", "", on(&c.stream), "read experts as they are needed; without it the whole file is mapped"},
		{"--cache-mb", "N|auto", "BMOE_CACHE_MB", c.setCache, "expert cache in MiB, from 1500 (0: the smallest that works)"},
		{"--cache-floor-mb", "N", "", integer(&c.floorMiB, 0, most), "memory that auto leaves free (planned)"},
		{"--cache-ceil-mb", "N", "", integer(&c.ceilingMiB, 0, most), "most that auto takes (0: no limit)"},
		{"--force-cache", "", "", on(&c.forceCache), "accept a cache under 1500 MiB"},
		{"--io-threads", "N", "BMOE_IO_THREADS", integer(&c.readers, 1, 8), "reads in flight (4)"},
		{"--no-odirect", "", "", on(&c.buffered), "read through the page cache"},
		{"--dense-weights", "MODE", "", c.setDense, "anon, mmap or warm; ahwb is taken as anon (anon)"},
		{"--dense-odirect", "", "", fixedValue(c.setDense, "anon"), "--dense-weights anon"},
		{"--no-warm-dense", "", "", fixedValue(c.setDense, "mmap"), "--dense-weights mmap"},

		{"--n-expert-used", "N", "BMOE_N_EXPERT_USED", integer(&c.lossy.ExpertsUsed, 0, most), "LOSSY: route each token to N experts"},
		{"--drop-cold-experts", "F", "", number(&c.lossy.DropCold, 0, 1), "LOSSY: skip uncached experts with under F/k of a token's weight"},
		{"--drop-no-renorm", "", "", on(&c.lossy.DropNoRescale), "do not scale up the experts that are kept"},
		{"--drop-in-prefill", "", "", on(&c.lossy.DropInPrefill), "drop in the prompt too"},
		{"--cache-aware, --expert-substitute", "L", "", number(&c.lossy.CacheAware, 0, 1), "LOSSY: favour cached experts (try 0.15)"},
		{"--route-ahead", "N", "", integer(&c.routeAhead, 0, 8), "refused unless 0: use --cache-aware"},

		{"--csv", "PATH", "", text(&c.csv), "record each token's figures"},
		{"--route-trace", "PATH", "", text(&c.routeTrace), "record each choice of an expert"},
		{"--io-trace", "PATH", "", text(&c.ioTrace), "record each read"},

		{"--overlap", "", "BMOE_OVERLAP", on(&c.overlap), "always on; adds the moe-overlap line"},
		{"--prefetch", "N", "BMOE_PREFETCH", integer(&c.prefetch, 0, 8), "lookahead is always on; adds the moe-prefetch line"},
		{"--predict-prefetch", "", "BMOE_PREDICT_PREFETCH", on(&c.predictPrefetch), "the same"},
		{"--predict-spec-max", "N", "", integer(&c.predictMax, 0, 8), noEffect},
		{"--predict-log", "", "BMOE_PREDICT_LOG", on(&c.predictLog), noEffect},
		{"--io-two-wave", "", "", on(&c.twoWave), noEffect},
		{"--prefetch-sync", "", "", ignored, noEffect},
		{"--load-all", "", "", ignored, noEffect},
		{"--mtp", "", "", fixedValue(c.setSpeculation, "mtp"), noEffect},
		{"--ngram", "", "", fixedValue(c.setSpeculation, "ngram"), noEffect},
		{"--draft", "N", "", integer(&c.draft, 1, 8), noEffect},
		{"--mtp-p-min", "F", "", number(&c.mtpLeast, 0, 1), noEffect},
		{"--ngram-min-match", "N", "", integer(&c.ngramMatch, 1, 12), noEffect},
		{"--compute-trace", "PATH", "", ignored, noEffect},
		{"--compute-trace-layers", "PATH", "", ignored, noEffect},

		{"--verbose", "", "", on(&c.verbose), "show llama.cpp's log"},
		{"--list-archs", "", "", c.replies(architectures), "list architectures"},
		{"--version", "", "", c.replies(func() string { return Version() + "\n" }), "print the version"},
		{"-h, --help", "", "", c.replies(Usage), "print this"},
	}
}

// noEffect marks the flags of mechanisms that BigMoe lacks. None of them can change an answer.
const noEffect = "accepted, with no effect"

// Usage lists the flags.
func Usage() string {
	var out strings.Builder
	out.WriteString("With flags and no command, bigmoe stands in for BigMoeOnEdge's bmoe-cli:\n\n" +
		"  bigmoe -m model.gguf --moe-stream --cache-mb auto --chatml -p \"Explain MoE routing.\"\n\nFlags (default) [variable]:\n")
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, f := range defaults().flags() {
		if f.env != "" {
			f.help += " [" + f.env + "]"
		}
		fmt.Fprintf(table, "  %s %s\t%s\n", f.names, f.value, f.help)
	}
	table.Flush()
	return out.String()
}

// architectures lists the names that bmoe-cli's scripts look for. BigMoe needs no such list.
func architectures() string {
	return "supported MoE architectures:\n  qwen3moe\n  qwen2moe\n  qwen35moe\n  gemma4\n  gpt-oss\n  lfm2moe\n  deepseek4\n  bailingmoe3\n" +
		"and the others that llama.cpp runs; check a file with: bigmoe plan MODEL\n"
}

// parse reads a command line, and the environment for the flags that it leaves out.
func parse(args []string, getenv func(string) string) (*config, error) {
	c := defaults()
	flags := c.flags()
	given := make([]bool, len(flags))
	// A repeated flag keeps its last value, so only that one can be wrong.
	faults := make([]error, len(flags))
	for len(args) > 0 && c.reply == "" {
		name, value := args[0], "1"
		i := slices.IndexFunc(flags, func(f flag) bool { return slices.Contains(strings.Split(f.names, ", "), name) })
		if i < 0 {
			return nil, fmt.Errorf("unknown argument %q: see `bigmoe help bmoe-cli` for flags (a value is a separate argument), or put a command first", name)
		}
		if args = args[1:]; flags[i].value != "" {
			if len(args) == 0 {
				return nil, fmt.Errorf("missing value for %s", name)
			}
			value, args = args[0], args[1:]
		}
		given[i], faults[i] = true, named(name, flags[i].set(value))
		if errors.As(faults[i], new(choiceError)) {
			return nil, faults[i]
		}
	}
	if c.reply != "" {
		return c, nil
	}
	var idle []string
	for i, f := range flags {
		if !given[i] && f.env != "" && getenv(f.env) != "" {
			faults[i] = named(f.env, f.set(getenv(f.env)))
		}
		if faults[i] != nil {
			return nil, faults[i]
		}
		if given[i] && f.help == noEffect {
			idle = append(idle, f.names)
		}
	}
	if len(idle) > 0 {
		c.notice("no effect in BigMoe, and none on the answer: %s", strings.Join(idle, " "))
	}
	return c, c.settle()
}

func named(name string, err error) error {
	if err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	return nil
}

func ignored(string) error { return nil }

func text(to *string) func(string) error {
	return func(value string) error {
		*to = value
		return nil
	}
}

func fixedValue(set func(string) error, value string) func(string) error {
	return func(string) error { return set(value) }
}

// on sets a switch. Only a variable can give it another value than 1.
func on(to *bool) func(string) error {
	return func(value string) error {
		value = strings.TrimSpace(value)
		if n, err := strconv.Atoi(value); err == nil {
			*to = n != 0
		} else if *to, err = strconv.ParseBool(value); err != nil {
			return fmt.Errorf("must be 0 or 1, not %q", value)
		}
		return nil
	}
}

func integer[T int | int64](to *T, low, high T) func(string) error {
	return func(value string) error {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		if err != nil || n < int64(low) || n > int64(high) {
			return fmt.Errorf("must be a whole number from %d to %d, not %q", low, high, value)
		}
		*to = T(n)
		return nil
	}
}

func number(to *float64, low, high float64) func(string) error {
	return func(value string) error {
		n, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		if within := n >= low && n <= high; err != nil || !within { // NaN is not
			return fmt.Errorf("must be a number from %g to %g, not %q", low, high, value)
		}
		*to = n
		return nil
	}
}

func (c *config) replies(reply func() string) func(string) error {
	return func(string) error {
		c.reply = reply()
		return nil
	}
}

func (c *config) setCache(value string) error {
	c.cacheMiB, c.autoCache = 0, strings.EqualFold(strings.TrimSpace(value), "auto")
	if !c.autoCache && integer(&c.cacheMiB, 0, math.MaxInt32)(value) != nil {
		return fmt.Errorf("must be auto or a whole number of MiB, not %q", value)
	}
	return nil
}

func (c *config) setDense(value string) error {
	if c.dense = value; !slices.Contains([]string{"mmap", "warm", "anon", "ahwb"}, value) {
		return choiceError{fmt.Errorf("must be mmap, warm, anon or ahwb, not %q", value)}
	}
	return nil
}

func (c *config) setSpeculation(source string) error {
	if c.speculation != "" && c.speculation != source {
		return choiceError{fmt.Errorf("cannot be combined with --%s", c.speculation)}
	}
	c.speculation = source
	return nil
}
