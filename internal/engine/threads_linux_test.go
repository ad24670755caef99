package engine

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// threadsSeen is a Hook that notes which threads compute a graph's last product, in place of computing it.
type threadsSeen struct{ sync.Map }

func (*threadsSeen) Visit(ctx *llama.Context, node *llama.Tensor, _ bool) {
	if node.Name() == "result_output" {
		ctx.TakeOver(node, 0)
	}
}

func (s *threadsSeen) Compute(_, _, _ int) { s.Store(unix.Gettid(), true) }

// timeOnCPU returns the total for the threads, which must all be alive, and their number.
func (s *threadsSeen) timeOnCPU(t *testing.T) (total time.Duration, threads int) {
	for id := range s.Range {
		var spent time.Duration
		data, err := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/schedstat", id))
		if _, _ = fmt.Sscan(string(data), &spent); err != nil {
			t.Fatalf("a thread has ended with its graph: %v", err)
		}
		total, threads = total+spent, threads+1
	}
	return total, threads
}

func TestThreadsAreKeptAndSleepBetweenGraphs(t *testing.T) {
	if _, err := os.Stat("/proc/self/schedstat"); err != nil {
		t.Skip(err)
	}
	model, err := llama.LoadStock([]string{synthtest.Model(t, synth.Spec{Layers: 1})}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	seen := new(threadsSeen)
	ctx, err := model.NewContext(llama.ContextParams{Length: 256, Batch: 8, Threads: 2, Hook: seen})
	if err != nil {
		t.Fatal(err)
	}
	defer ctx.Close()
	for _, tokens := range [][]llama.Token{{5, 6, 7}, {8}, {9}} {
		if err := ctx.Decode(tokens, 1); err != nil {
			t.Fatal(err)
		}
	}
	before, threads := seen.timeOnCPU(t)
	const pause = 200 * time.Millisecond
	time.Sleep(pause)
	if after, _ := seen.timeOnCPU(t); threads != 2 || after-before > pause/10 {
		t.Errorf("%d threads have computed, and then spent %v on the CPU with nothing to do", threads, after-before)
	}
}

func TestThreadsThatMustMeetAreKeptApart(t *testing.T) {
	cores := runtime.NumCPU()
	if cores < 2 || !llama.OpenMP() {
		t.Skip("needs two cores, and barriers that bear more threads than that")
	}
	config := small()
	config.Threads = cores + 1
	e := open(t, synthtest.Model(t, synth.Spec{Layers: 1}), config)
	for _, token := range madeUpPrompt(200, 200) {
		if _, err := e.Next(t.Context(), token); err != nil {
			t.Fatal(err)
		}
		threads, _ := os.ReadDir("/proc/self/task")
		for _, thread := range threads {
			var mask unix.CPUSet
			if id, _ := strconv.Atoi(thread.Name()); id != os.Getpid() && unix.SchedGetaffinity(id, &mask) == nil && mask.Count() < cores {
				return
			}
		}
	}
	t.Error("every thread may still run on every core")
}
