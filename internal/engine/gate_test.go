package engine

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llama/dist"
)

// gate requires stock llama.cpp's bits for several turns, with prompts of one
// token, a batch and a batch and one. It then damages one expert and requires a difference.
func gate(t *testing.T, spec synth.Spec, config Config) {
	t.Helper()
	if cores := runtime.NumCPU(); config.Threads > cores && !llama.OpenMP() {
		t.Logf("%d threads in place of %d: ggml's own barrier takes milliseconds when two share a core", cores, config.Threads)
		config.Threads = cores
	}
	path := synthtest.Model(t, spec)
	want := stock(t, path, config, 1, config.Batch, config.Batch+1)
	e := open(t, path, config)
	e.Trace(0, true)
	if v := mustMatch(t, e, want); v.StreamedBytes == 0 {
		t.Fatal("nothing was streamed")
	}
	routes := e.Trace(0, false).Routes
	last := routes[len(routes)-1]
	damage(t, path, fmt.Sprintf("blk.%d.ffn_down_exps.weight", e.layers[last.Layer].Block), last.Expert)
	if v, err := open(t, path, config).compare(t.Context(), want); err != nil || v.Different == 0 {
		t.Fatalf("the gate passed with a damaged expert: %+v, %v", v, err)
	}
}

var mixed = types(llama.Q4_K, llama.Q6_K, llama.Q8_0, llama.IQ4_XS, llama.Q5_K)

func TestGateModels(t *testing.T) {
	specs := map[string]synth.Spec{
		"fused":          {Architecture: synth.Fused, DenseType: llama.Q4_K},
		"mxfp4 biased":   {Architecture: synth.GPTOSS},
		"grouped":        {Architecture: synth.Grouped, DenseType: llama.Q6_K},
		"hybrid":         {Architecture: synth.Hybrid, DenseType: llama.F16},
		"delta net":      {Architecture: synth.DeltaNet},
		"one expert":     {Used: 1, Layers: 2},
		"ragged experts": {Used: 3, Layers: 2, ExpertWidth: 96, ExpertTypes: types(llama.IQ4_NL, llama.F16, llama.MXFP4)},
		"tied":           {Tied: true, DenseType: llama.Q6_K},
		"mixed 3 shards": {ExpertTypes: mixed, Shards: 3},
	}
	for _, kind := range types(llama.F16, llama.BF16, llama.Q8_0, llama.Q4_0, llama.Q4_1, llama.Q5_0, llama.Q5_1, llama.Q2_K, llama.Q3_K, llama.Q4_K, llama.Q5_K, llama.Q6_K,
		llama.IQ1_S, llama.IQ1_M, llama.IQ2_XXS, llama.IQ2_XS, llama.IQ2_S, llama.IQ3_XXS, llama.IQ3_S, llama.IQ4_NL) {
		if !testing.Short() || kind == llama.Q4_K || kind == llama.IQ3_XXS {
			specs[kind.String()] = synth.Spec{ExpertTypes: types(kind), Layers: 2}
		}
	}
	for name, spec := range specs {
		for _, off := range []bool{false, true} {
			if off && testing.Short() {
				continue
			}
			t.Run(fmt.Sprintf("%s/kernels=%v", name, !off), func(t *testing.T) {
				config := small()
				config.NoKernels, config.Cache = off, 1<<20
				gate(t, spec, config)
			})
		}
	}
}

func TestGateSettings(t *testing.T) {
	for name, change := range map[string]func(*Config){
		"smallest cache":     func(c *Config) { c.Cache = 1 },
		"whole cache":        func(c *Config) { c.Cache = 0 },
		"no lookahead":       func(c *Config) { c.NoLookahead = true },
		"one reader":         func(c *Config) { c.Readers = 1 },
		"eight slow readers": func(c *Config) { c.Readers, c.PlainReaders, c.Flash.Intercept = 8, true, jitter(1) },
		"smallest and slow":  func(c *Config) { c.Cache, c.PlainReaders, c.Flash.Intercept = 1, true, jitter(2) },
		"buffered":           func(c *Config) { c.Flash.Buffered = true },
		"16 KiB pages":       func(c *Config) { c.Flash.Align = 16 << 10 },
		"64 KiB pages":       func(c *Config) { c.Flash.Align = 64 << 10 },
		"mapped":             func(c *Config) { c.Dense = base.Mmap },
		"warm":               func(c *Config) { c.Dense = base.Warm },
		"one thread":         func(c *Config) { c.Threads = 1 },
		"five threads":       func(c *Config) { c.Threads = 5 },
		"batch of 1":         func(c *Config) { c.Batch = 1 },
		"batch of 7":         func(c *Config) { c.Batch = 7 },
		"batch of 300":       func(c *Config) { c.Batch, c.Context = 300, 768 },
	} {
		for _, off := range []bool{false, true} {
			if testing.Short() && (off || name == "batch of 300") {
				continue
			}
			t.Run(fmt.Sprintf("%s/kernels=%v", name, !off), func(t *testing.T) {
				config := small()
				change(&config)
				config.NoKernels = off
				gate(t, synth.Spec{ExpertTypes: mixed, DenseType: llama.Q4_K, Layers: 3}, config)
			})
		}
	}
}

// From 512 positions on, ggml shares one token's attention among its threads, and rounds by their number.
func TestGateLongContexts(t *testing.T) {
	for i, arch := range append(routers, synth.DeltaNet) {
		if testing.Short() && arch != synth.GPTOSS && arch != synth.DeltaNet {
			continue
		}
		config := small()
		config.Batch, config.Context, config.Threads = 280, 768, 1+i%3
		t.Run(string(arch), func(t *testing.T) { gate(t, synth.Spec{Architecture: arch, Layers: 2}, config) })
	}
}

// The smallest gate in which a token's attention and a prompt's are ours, for an emulator.
func TestGateAttention(t *testing.T) {
	config, spec := small(), synth.Spec{Architecture: synth.GPTOSS, Layers: 2}
	config.Batch = 64
	gate(t, spec, config)
	serving := open(t, synthtest.Model(t, spec), config).kernels
	if !slices.ContainsFunc(serving, func(name string) bool { return strings.HasPrefix(name, "attention") }) {
		t.Skipf("the bits are right, but attention was ggml's: %v", serving)
	}
}

// With i8mm, ggml rounds a dense product by whether its chunks are even. For 38 tokens on three threads, only some are.
// One word fewer gives the output an odd number of rows.
// BIGMOE_TEST_KERNELS names the instruction set that must serve.
func TestGateOddAndEvenBatches(t *testing.T) {
	config := small()
	config.Batch, config.Threads = 38, 3
	for dense, experts := range map[llama.Type][]llama.Type{llama.Q4_K: {llama.Q5_K, llama.Q8_0, llama.MXFP4}, llama.Q8_0: {llama.Q4_K, llama.Q6_K}} {
		path := synthtest.Model(t, synth.Spec{ExpertTypes: experts, DenseType: dense, Layers: 1, Experts: 8, Used: 2, FewerWords: 1})
		e := open(t, path, config)
		mustMatch(t, e, stock(t, path, config, 2, 7, 38))
		set := os.Getenv("BIGMOE_TEST_KERNELS")
		for _, kind := range append(experts, dense) {
			want := kind.String() + " " + set
			if kind == llama.Q8_0 && dense != kind { // its experts have no use for i8mm
				want = strings.TrimSuffix(want, "-i8mm")
			}
			if set != "" && !slices.Contains(e.kernels, want) {
				t.Errorf("want %s, and these serve: %v", want, e.kernels)
			}
		}
	}
}

// Outside the gates only a prompt's last token has logits, so other batches leave the last layer empty.
func TestGateBatchesWithoutLogits(t *testing.T) {
	for _, arch := range append(routers, synth.DeltaNet) {
		path := synthtest.Model(t, synth.Spec{Architecture: arch, Layers: 2})
		logits := func(config Config) (all [][]float32) {
			config.AllLogits, config.Threads = false, 1
			e, tokens := open(t, path, config), madeUpPrompt(80, 200)
			for _, b := range []struct{ tokens, outputs int }{{16, 0}, {16, 0}, {16, 1}, {1, 1}, {1, 1}, {1, 0}, {1, 1}, {5, 1}} {
				if _, err := e.Decode(t.Context(), tokens[:b.tokens], b.outputs); err != nil {
					t.Fatal(err)
				}
				if tokens = tokens[b.tokens:]; b.outputs > 0 {
					all = append(all, slices.Clone(e.Logits(-1)))
				}
			}
			return all
		}
		unstreamed := small()
		unstreamed.Stock, unstreamed.Cache = true, 0
		if !same(logits(small()), logits(unstreamed)) {
			t.Errorf("%s: the logits are not stock's", arch)
		}
	}
}

// A thread that waits for another must let the collector stop it, or both wait for ever.
func TestGateUnderConstantCollection(t *testing.T) {
	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			select {
			case <-done:
				return
			default:
				runtime.GC()
			}
		}
	}()
	config := small()
	config.Threads, config.Batch = 3, 8
	gate(t, synth.Spec{Layers: 2}, config)
}

func TestGatesWithAVX2(t *testing.T) {
	if runtime.GOARCH != "amd64" || testing.Short() || llama.CPUVariant() == "haswell" || !cpu.X86.HasAVX2 {
		t.Skip("needs a CPU with more than AVX2")
	}
	self, err := dist.Executable()
	if err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), self, "-test.run=TestGateModels|TestGateLongContexts", "-test.short")
	child.Env = append(os.Environ(), "BIGMOE_CPU_VARIANT=haswell")
	if out, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
