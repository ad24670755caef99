package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
	"github.com/bigmoe/bigmoe/internal/sys/flash"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

func TestFailedReadIsAnErrorAndIsNotCached(t *testing.T) {
	path := synthtest.Model(t, synth.Spec{})
	want := stock(t, path, small(), 20)
	for _, plain := range []bool{false, true} {
		var allowed atomic.Int64
		allowed.Store(1 << 60)
		config := small()
		config.PlainReaders, config.Cache = plain, 0 // nothing is evicted, so a bad slot would be used
		config.Flash.Intercept = func(r *flash.Read, _ bool) error {
			if allowed.Add(-1) >= 0 {
				return nil
			}
			clear(r.Buf)
			return syscall.EIO
		}
		e := open(t, path, config)
		for _, reads := range []int64{0, 21, 40, 60} { // in the embeddings, and in one layer or another
			allowed.Store(reads)
			if _, err := e.Decode(t.Context(), want.batches[0], 1); !errors.Is(err, syscall.EIO) || !strings.Contains(err.Error(), path) {
				t.Fatalf("failing after %d reads: %v", reads, err)
			}
			e.Clear()
		}
		allowed.Store(1 << 60)
		mustMatch(t, e, want)
	}
}

// The rows that a gather gave up could be indices to the nodes after it.
func TestNothingRunsAfterAJobThatFailed(t *testing.T) {
	var failing atomic.Bool
	config := small()
	config.Flash.Intercept = func(*flash.Read, bool) error {
		if failing.Load() {
			return syscall.EIO
		}
		return nil
	}
	e := open(t, synthtest.Model(t, synth.Spec{}), config)
	failing.Store(true)
	if _, err := e.Next(t.Context(), 5); !errors.Is(err, syscall.EIO) {
		t.Fatal(err)
	}
	if reached, wanted := e.seam.Progress(), e.cache.Stats().WantedBytes; reached > 0.05 || wanted > 0 {
		t.Errorf("with no embedding, the token got to %.2f of its jobs and asked for %d bytes of experts", reached, wanted)
	}
}

func TestFileChangesUnderABatch(t *testing.T) {
	for how, change := range map[string]func(path string) error{
		"shrank":      func(path string) error { return os.Truncate(path, 1<<20) },
		"was removed": synthtest.Remove,
		"was replaced": func(path string) error {
			return errors.Join(os.WriteFile(path+".new", nil, 0o600), synthtest.Replace(path+".new", path))
		},
		"was written to": func(path string) error { return os.Chtimes(path, time.Time{}, time.Now().Add(time.Second)) },
	} {
		t.Run(how, func(t *testing.T) {
			path, config := synthtest.Model(t, synth.Spec{}), small()
			var armed atomic.Bool
			config.Flash.Intercept = func(r *flash.Read, _ bool) error {
				if len(r.Buf) > 4096 && armed.Swap(false) {
					return change(path)
				}
				return nil
			}
			e := open(t, path, config)
			armed.Store(true)
			_, err := e.Decode(t.Context(), madeUpPrompt(20, 200), 1)
			if _, changed := errors.AsType[*flash.ChangedError](err); !changed || !strings.Contains(err.Error(), path+" "+how) {
				t.Fatal(err)
			}
		})
	}
}

func TestDirectReadsFail(t *testing.T) {
	path := synthtest.Model(t, synth.Spec{Shards: 2})
	want := stock(t, path, small(), 20, 20)
	if open(t, path, small()).io() == "buffered" {
		t.Skip("this file system has no direct reads to take away")
	}
	for name, fault := range map[string]func(r *flash.Read, nth int64) error{
		"at open": func(*flash.Read, int64) error { return syscall.EINVAL },
		"at the hundredth read": func(r *flash.Read, nth int64) error {
			if nth < 100 {
				return nil
			}
			clear(r.Buf)
			return syscall.EINVAL
		},
		"with wrong bytes": func(r *flash.Read, _ int64) error { r.Buf[r.Need/2] ^= 1; return nil },
	} {
		t.Run(name, func(t *testing.T) {
			var reads atomic.Int64
			var mu sync.Mutex
			var notices []string
			config := small()
			config.Flash.Notice = func(text string) { mu.Lock(); notices = append(notices, text); mu.Unlock() }
			config.Flash.Intercept = func(r *flash.Read, direct bool) error {
				if direct && strings.Contains(r.File.Path(), "00002-of") {
					return fault(r, reads.Add(1))
				}
				return nil
			}
			e := open(t, path, config)
			mustMatch(t, e, want)
			mu.Lock()
			defer mu.Unlock()
			if len(notices) != 1 || !strings.Contains(notices[0], "00002-of") || !e.files.Shards[0].Direct() || e.files.Shards[1].Direct() {
				t.Errorf("notices %q, direct %v and %v", notices, e.files.Shards[0].Direct(), e.files.Shards[1].Direct())
			}
		})
	}
}

func TestLoadReadsOnlyTheDenseWeights(t *testing.T) {
	path, config := synthtest.Model(t, synth.Spec{Experts: 128}), small()
	var read atomic.Int64
	config.Flash.Intercept = func(r *flash.Read, _ bool) error { read.Add(int64(r.Need)); return nil }
	before := charactersRead()
	e := open(t, path, config)
	const slack = 256 << 10 // whole pages, and the check of direct reads
	if n := read.Load(); n < e.facts.Dense || n > e.facts.Dense+slack || e.facts.Experts < 10*e.facts.Dense {
		t.Errorf("read %d bytes of %+v", n, e.facts)
	}
	if n := charactersRead() - before; n > e.facts.Experts/8 {
		t.Errorf("the process, llama.cpp included, read %d bytes", n)
	}
}

// charactersRead counts what the process has read by system call, cached or not, where the OS says.
func charactersRead() (n int64) {
	text, _ := os.ReadFile("/proc/self/io")
	_, _ = fmt.Sscanf(string(text), "rchar: %d", &n)
	return n
}

func TestABatchReadsEachExpertOnce(t *testing.T) {
	path := synthtest.Model(t, synth.Spec{})
	for _, cache := range []int64{1, 1 << 20, 4 << 20, 0} {
		config := small()
		config.Cache, config.Batch = cache, 200
		e := open(t, path, config)
		e.Trace(0, true)
		prompt := madeUpPrompt(200, e.model.Vocab.Size())
		if _, err := e.Decode(t.Context(), prompt, 1); err != nil {
			t.Fatal(err)
		}
		seen := map[int64]bool{}
		for _, r := range e.Trace(0, false).Reads {
			if seen[r.Offset] {
				t.Fatalf("with a cache of %d, read twice: %+v", cache, r)
			}
			seen[r.Offset] = true
		}
		step, err := e.Decode(t.Context(), prompt[197:], 1)
		if hits := step.HitRate().Value; err != nil || len(seen) < 100 || (cache == 0 || cache == 4<<20) && hits < 0.5 {
			t.Errorf("with a cache of %d: %d reads, then %.2f hits in a follow-up, %v", cache, len(seen), hits, err)
		}
	}
}

func TestLookaheadGuessesEveryKindOfRouter(t *testing.T) {
	for _, arch := range routers {
		config := small()
		config.Cache = 4 << 20
		e := open(t, synthtest.Model(t, synth.Spec{Architecture: arch, Experts: 32}), config)
		for _, token := range madeUpPrompt(8, 200) {
			if _, err := e.Next(t.Context(), token); err != nil {
				t.Fatal(err)
			}
		}
		if s := e.cache.Stats(); s.EarlyBytes == 0 {
			t.Errorf("%s: no guess was both read and right: %+v", arch, s)
		}
	}
}

func TestCancelStopsAStuckRead(t *testing.T) {
	path, config := synthtest.Model(t, synth.Spec{}), small()
	want := stock(t, path, config, 20)
	ctx, cancel := context.WithCancel(t.Context())
	var armed atomic.Bool
	unstick := make(chan struct{})
	config.PlainReaders = true
	config.Flash.Intercept = func(r *flash.Read, _ bool) error {
		if len(r.Buf) > 4096 && armed.Load() {
			cancel()
			<-unstick
		}
		return nil
	}
	e := open(t, path, config)
	armed.Store(true)
	_, err := e.Decode(ctx, want.batches[0], 1)
	close(unstick)
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	e.Clear()
	mustMatch(t, e, want)
}

// If a graph needs all of a weight that was left on disk, the batch must fail rather than compute on nothing.
// This weight is used between a layer's products, and none of their demands may be left behind.
func TestAWeightOnDiskIsNeverComputedOn(t *testing.T) {
	const name = "blk.1.ffn_up_exps.bias"
	config := small()
	config.beforeLoad = func(e *Engine) {
		e.weights[slices.IndexFunc(e.weights, func(w weight) bool { return w.Name == name })].role = graph.Table
	}
	e := open(t, synthtest.Model(t, synth.Spec{Architecture: synth.GPTOSS}), config)
	for range 2 { // the second batch reuses the graph
		if _, err := e.Decode(t.Context(), []llama.Token{5}, 1); err == nil || !strings.Contains(err.Error(), name) {
			t.Fatal(err)
		}
	}
	e.cache.Resize(0) // which waits for reads, and cannot move a slice that is wanted
	for bank, b := range e.banks() {
		for expert := range b.Experts {
			if e.cache.Data(e.cache.Key(bank, expert)) != nil {
				t.Fatalf("expert %d of bank %d is still wanted", expert, bank)
			}
		}
	}
}

func TestStockTelemetryIsUnmeasuredNotZero(t *testing.T) {
	config := small()
	config.Stock, config.Cache = true, 0
	step, err := open(t, synthtest.Model(t, synth.Spec{}), config).Next(t.Context(), 5)
	if err != nil || step.Stall.Known || step.HitBytes.Known || step.Wall <= 0 || step.RSS.Known != (machine.Usage().RSS != machine.Unmeasured) {
		t.Errorf("%+v, %v", step, err)
	}
}
