package bmoecli

import (
	"reflect"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe"
)

// parseLine takes NAME=value words as the environment, and names a model.
func parseLine(line string) (*config, error) {
	args, env := []string{"-m", "m.gguf"}, map[string]string{}
	for _, word := range strings.Fields(line) {
		if name, value, _ := strings.Cut(word, "="); strings.HasPrefix(name, "BMOE_") {
			env[name] = value
		} else {
			args = append(args, word)
		}
	}
	return parse(args, func(name string) string { return env[name] })
}

func TestDefaults(t *testing.T) {
	c, err := parseLine("")
	if err != nil {
		t.Fatal(err)
	}
	if o := c.options(); !reflect.DeepEqual(o, bigmoe.Options{Context: 2048, Threads: 4, NoStream: true, NoStateStore: true}) {
		t.Errorf("options: %+v", o)
	}
	if q := c.question(); q != (question{"The capital of Japan is", 128, true, true}) || *c.sampling() != (bigmoe.Sampling{}) || c.notices != nil {
		t.Errorf("%+v, sampling %+v, notices %q", q, c.sampling(), c.notices)
	}
}

func TestEveryFlagAndVariable(t *testing.T) {
	type options = bigmoe.Options
	const streamed = "--moe-stream --cache-mb auto "
	base, _ := parseLine(streamed)
	sets := func(change func(*options)) func(*config) bool {
		return func(c *config) bool {
			want := base.options()
			change(&want)
			return reflect.DeepEqual(c.options(), want)
		}
	}
	same := sets(func(*options) {})
	says := func(word string) func(*config) bool {
		return func(c *config) bool { return same(c) && len(c.notices) == 1 && strings.Contains(c.notices[0], word) }
	}
	samples := func(want bigmoe.Sampling) func(*config) bool {
		return func(c *config) bool { return reflect.DeepEqual(*c.sampling(), want) }
	}
	prints := func(word string) func(*config) bool {
		return func(c *config) bool { return strings.Contains(c.reply, word) }
	}
	cases := map[string]func(*config) bool{
		"-m a --model b":                     func(c *config) bool { return c.path == "b" },
		"--prompt a -p --help":               func(c *config) bool { return c.prompt == "--help" && c.reply == "" },
		"-n 0 --n-predict 7":                 func(c *config) bool { return c.question().tokens == 7 },
		"-t 1 --threads 3":                   sets(func(o *options) { o.Threads = 3 }),
		"-c 1 --ctx-size 300 --ubatch 300":   sets(func(o *options) { o.Context, o.Batch = 300, 300 }),
		"--chatml --no-think":                func(c *config) bool { return c.chatml && !c.question().think },
		"--progress --session --verbose":     func(c *config) bool { return c.progress && c.session && c.verbose },
		"--temp 0.7":                         samples(bigmoe.Sampling{Temperature: 0.7, TopK: 40, TopP: 0.95}),
		"--temp -1 --top-k 5":                samples(bigmoe.Sampling{}),
		"--temp 1 --top-k 0 --seed -1":       samples(bigmoe.Sampling{Temperature: 1, TopP: 0.95}),
		"--temp 1 --top-p 1 --seed 0":        samples(bigmoe.Sampling{Temperature: 1, TopK: 40, TopP: 1, Seed: new(uint32)}),
		"--cache-mb 2000 --cache-ceil-mb 10": sets(func(o *options) { o.Cache = 2000 << 20 }),
		"--cache-mb 5 --force-cache":         sets(func(o *options) { o.Cache = 5 << 20 }),
		"--cache-mb 0":                       sets(func(o *options) { o.Cache = 1 }),
		"--cache-ceil-mb 4000":               sets(func(o *options) { o.CacheLimit = 4000 << 20 }),
		"--cache-floor-mb 900":               sets(func(o *options) { o.Reserve = 900 << 20 }),
		"--io-threads 8 --no-odirect":        sets(func(o *options) { o.Readers, o.NoDirectIO = 8, true }),
		"--dense-weights warm":               sets(func(o *options) { o.DenseWeights = bigmoe.DenseWarm }),
		"--no-warm-dense":                    sets(func(o *options) { o.DenseWeights = bigmoe.DenseMmap }),
		"--no-warm-dense --dense-odirect":    same,
		"--dense-weights ahwb":               says("anon"),
		"--n-expert-used 2":                  sets(func(o *options) { o.Lossy.ExpertsUsed = 2 }),
		"--cache-aware 0.15":                 sets(func(o *options) { o.Lossy.CacheAware = 0.15 }),
		"--expert-substitute 0.15":           sets(func(o *options) { o.Lossy.CacheAware = 0.15 }),
		"--drop-cold-experts 0.75 --drop-no-renorm --drop-in-prefill": sets(func(o *options) {
			o.Lossy = bigmoe.Lossy{DropCold: 0.75, DropNoRescale: true, DropInPrefill: true}
		}),
		"--route-ahead 0 --overlap":             same,
		"--csv a --route-trace b --io-trace c":  func(c *config) bool { return c.csv+c.routeTrace+c.ioTrace == "abc" },
		"--prefetch 2":                          says("lookahead"),
		"--predict-prefetch":                    says("lookahead"),
		"--predict-spec-max 0 --predict-log":    says("--predict-spec-max --predict-log"),
		"--overlap --io-two-wave":               says("--io-two-wave"),
		"--prefetch-sync --load-all":            says("--prefetch-sync --load-all"),
		"--mtp --mtp --draft 8 --mtp-p-min 0.4": says("--mtp --draft --mtp-p-min"),
		"--ngram --ngram-min-match 12":          says("--ngram --ngram-min-match"),
		"--compute-trace a":                     says("--compute-trace"),
		"--compute-trace-layers a":              says("--compute-trace-layers"),
		"--list-archs --nonsense":               prints("\n  qwen3moe\n"),
		"--version":                             prints(Version() + "\n"),
		"-h":                                    prints("--cache-ceil-mb N"),
		"--help":                                prints("[BMOE_CACHE_MB]"),

		"BMOE_CACHE_MB=2000 BMOE_IO_THREADS=99 --io-threads 4": same,
		"BMOE_IO_THREADS=2 BMOE_N_EXPERT_USED=3":               sets(func(o *options) { o.Readers, o.Lossy.ExpertsUsed = 2, 3 }),
		"BMOE_PROGRESS=2 BMOE_OVERLAP=true BMOE_PREDICT_LOG=0": func(c *config) bool { return c.progress && c.overlap && !c.predictLog },
		"BMOE_PREFETCH=1":         says("lookahead"),
		"BMOE_PREDICT_PREFETCH=1": says("lookahead"),
	}
	covered := map[string]bool{"--moe-stream": true}
	for line, holds := range cases {
		if c, err := parseLine(streamed + line); err != nil || !holds(c) {
			t.Errorf("%s: %v\n%+v", line, err, c)
		}
		for _, word := range strings.Fields(line) {
			name, _, _ := strings.Cut(word, "=")
			covered[name] = true
		}
	}
	for _, f := range base.flags() {
		for _, name := range strings.Fields(strings.ReplaceAll(f.names, ",", "") + " " + f.env) {
			if !covered[name] {
				t.Errorf("no case for %s", name)
			}
		}
	}
	for value, cache := range map[string]int64{"2000": 2000 << 20, "auto": 0, "": 1} {
		if c, err := parseLine("--moe-stream BMOE_CACHE_MB=" + value); err != nil || c.options().Cache != cache {
			t.Errorf("BMOE_CACHE_MB=%s: %v, %+v", value, err, c)
		}
	}
}

func TestBaselineSetsStreamingOptionsAside(t *testing.T) {
	c, err := parseLine("--cache-mb 7 --dense-weights warm --drop-cold-experts 1 --route-trace a --n-expert-used 2")
	want := bigmoe.Options{Context: 2048, Threads: 4, NoStream: true, NoStateStore: true, Lossy: bigmoe.Lossy{ExpertsUsed: 2}}
	if err != nil || !reflect.DeepEqual(c.options(), want) || c.routeTrace != "" || len(c.notices) != 2 {
		t.Errorf("%v, %+v", err, c)
	}
}

func TestRefusals(t *testing.T) {
	for code, cases := range map[int]map[string]string{
		2: {"--mtp --ngram": "--mtp", "--dense-weights heap": "heap"},
		1: {
			"--nonsense": "--nonsense", "--temp=1": "separate", "-t 2 run": "command first", "-p": "missing value",
			"-n 0": "-n", "-t 4x": "4x", "-c -1": "-c", "--ubatch 2049": "--ctx-size", "--temp nan": "nan", "--top-k -1": "--top-k",
			"--temp 1 --top-p 0": "--top-p", "--seed 4294967296": "--seed", "--io-threads 9": "1 to 8", "--cache-mb lots": "auto",
			"--drop-cold-experts 1.5": "0 to 1", "--draft 9": "--draft", "--mtp --temp 1": "greedy", "--ngram --ubatch 3": "--draft",
			"--ngram --mtp-p-min 0.5": "--mtp-p-min", "--overlap": "--moe-stream", "--moe-stream --route-ahead 2": "--cache-aware",
			"--moe-stream --cache-mb 1499": "--force-cache", "--moe-stream --prefetch 1": "need a cache",
			"--moe-stream --drop-cold-experts 0.5": "need a cache", "--moe-stream --cache-mb auto --io-two-wave": "--overlap",
			"--moe-stream --cache-mb auto --prefetch 1 --predict-prefetch": "combined", "BMOE_PROGRESS=maybe": "BMOE_PROGRESS",
		},
	} {
		for line, word := range cases {
			if _, err := parseLine(line); ExitCode(err) != code || !strings.Contains(err.Error(), word) {
				t.Errorf("%s: %v, want exit code %d and %q", line, err, code, word)
			}
		}
	}
}

func TestClaims(t *testing.T) {
	for line, want := range map[string]bool{
		"": false, "--help": false, "-h run": false, "--version": false, "--verbose": false, "--verbose run m": false, "--verbose=true plan m": false,
		"run m -t 2": false, "-m run": true, "--verbose -m m": true, "--list-archs": true, "--nonsense": true, "-m m --help": true,
	} {
		if Claims(strings.Fields(line)) != want {
			t.Errorf("%q: want %v", line, want)
		}
	}
}

func TestHintOnlyWhereStreamingWouldHelp(t *testing.T) {
	hint := func(stock bool, experts, budget int64) string {
		return streamingHint(bigmoe.Info{Size: 100, ExpertBytes: experts, Plan: bigmoe.Plan{Stock: stock, Budget: budget}})
	}
	if !strings.Contains(hint(true, 90, 99), "--moe-stream") || hint(true, 90, 100)+hint(false, 90, 99)+hint(true, 0, 99) != "" {
		t.Error("the hint belongs to an unstreamed MoE model that exceeds memory")
	}
}

func FuzzArguments(f *testing.F) {
	for _, flag := range defaults().flags() {
		f.Add("-m m --moe-stream --cache-mb auto --temp 1 "+strings.Split(flag.names, ",")[0]+" 1", "")
	}
	f.Add("-m m --moe-stream", "1")
	f.Fuzz(func(t *testing.T, line, variable string) {
		c, err := parse(strings.Split(line, " "), func(string) string { return variable })
		if err != nil || c.reply != "" {
			return
		}
		o := c.options()
		r := (&program{config: c}).request(c.question(), c.chatml)
		if r.Check() != nil || o.Lossy.Check() != nil || r.MaxTokens < 1 || min(o.Cache, o.CacheLimit, o.Reserve) < 0 || c.path == "" {
			t.Errorf("accepted what the library refuses: %v, %v, %+v", r.Check(), o.Lossy.Check(), c)
		}
	})
}
