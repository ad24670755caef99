package server_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/server"
	"github.com/bigmoe/bigmoe/internal/front/server/servertest"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

// A crowd is clients that ask questions whose answers are known.
type crowd struct {
	testing.TB
	url, path    string
	known        []string
	checked, cut atomic.Int64
	faulty       atomic.Bool // reads are failing, so a request may end in an error
	failed       atomic.Int64
}

func question(i int) string { return fmt.Sprintf("%d? %d", i, i*7919) }

func newCrowd(t testing.TB) *crowd {
	// A batch's size can change its bits, and a reused prefix changes the size.
	// With batches of one token, an answer is the same whatever came before it.
	path := synthtest.Model(t, synth.Spec{Layers: 2})
	model := servertest.Open(t, path, bigmoe.Options{Batch: 1, Context: 2048, Cache: 3 << 20})
	c, seen := &crowd{TB: t, path: path, url: servertest.Start(t, server.Config{}, model).URL}, map[string]bool{}
	for i := range 24 {
		result, err := model.Generate(t.Context(), bigmoe.Request{
			Messages: []bigmoe.Message{{Role: "user", Content: question(i)}}, MaxTokens: 12, IgnoreEnd: true,
			Sampling: &bigmoe.Sampling{Temperature: 1, TopK: 40, Seed: new(uint32(i))},
		})
		text := result.Message.Content
		if err != nil || seen[text] {
			t.Fatalf("%q would not show a mix-up: %v", text, err)
		}
		c.known, seen[text] = append(c.known, text), true
	}
	return c
}

// ask sends request n. Every tenth would go on for long, and hangs up: while it waits, or in its answer.
func (c *crowd) ask(client, n int) error {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	i, path, streamed, leaves, tokens := random.IntN(len(c.known)), chatPaths[random.IntN(2)], random.IntN(2) == 0, n%10 == 0, 12
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	if leaves {
		tokens, streamed = 2000, streamed || n%20 == 0
		if n%20 != 0 {
			defer time.AfterFunc(time.Duration(1+random.IntN(20))*time.Millisecond, cancel).Stop()
		}
	}
	body := fmt.Sprintf(`{%s,"stream":%t,"max_tokens":%d,"ignore_eos":true,"temperature":1,"top_k":40,"top_p":1,"min_p":0,"seed":%d}`,
		conversation("user", question(i)), streamed, tokens, i)
	response, err := request(ctx, c.url+path, body, "User-Agent", fmt.Sprint("client ", client))
	if err != nil && ctx.Err() != nil {
		c.cut.Add(1)
		return nil
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if leaves {
		for events, got, more := streamOf(response), (answer{}), true; more && got.text == ""; {
			var d doc
			d, more = events.next()
			got.add(d)
		}
		c.cut.Add(1)
		return nil
	}
	got, err := readAnswer(response)
	if c.faulty.Load() && (err != nil || got.finish == "") && strings.HasPrefix(c.known[i], got.text) {
		c.failed.Add(1)
		return nil
	} else if err != nil || got.text != c.known[i] || got.finish == "" {
		return fmt.Errorf("got %q, want %q: %w", got, c.known[i], err)
	}
	c.checked.Add(1)
	return nil
}

// untilDone runs cleanups early. Kept to the test's end, the responses in them would look like a leak.
type untilDone struct {
	testing.TB
	cleanups []func()
}

func (u *untilDone) Cleanup(f func()) { u.cleanups = append(u.cleanups, f) }

func (u *untilDone) done() {
	for _, f := range u.cleanups {
		f()
	}
}

type footprint struct {
	heap, rss  float64 // MiB
	goroutines int
}

// run sends the requests from 16 clients, and returns what the process holds once the server is idle.
func (c *crowd) run(from, to int) footprint {
	var next atomic.Int64
	var clients sync.WaitGroup
	for client := range 16 {
		clients.Go(func() {
			for n := from + int(next.Add(1)) - 1; n < to; n = from + int(next.Add(1)) - 1 {
				if err := c.ask(client, n); err != nil {
					c.Errorf("request %d: %v", n, err)
				}
			}
		})
	}
	clients.Wait()
	polls := &untilDone{TB: c.TB}
	awaitMetric(polls, c.url, "bigmoe_requests_running 0")
	polls.done()
	time.Sleep(200 * time.Millisecond) // for closed connections' goroutines to end
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return footprint{float64(memory.HeapAlloc) / (1 << 20), float64(machine.Usage().RSS) / (1 << 20), runtime.NumGoroutine()}
}

func (c *crowd) check(requests int) (early, late footprint) {
	early, late = c.run(0, requests/5), c.run(requests/5, requests)
	c.Logf("%d answers right, %d hung up; after a fifth %+v, at the end %+v", c.checked.Load(), c.cut.Load(), early, late)
	if late.goroutines > early.goroutines+2 || late.heap > early.heap+1 {
		c.Error("memory or goroutines grew")
	}
	return early, late
}

func TestCrowd(t *testing.T) { newCrowd(t).check(80) }

func BenchmarkCrowd(b *testing.B) {
	c := newCrowd(b)
	for b.Loop() {
		early, late := c.check(1000)
		b.ReportMetric(late.heap-early.heap, "heap-growth-MiB")
		b.ReportMetric(late.rss-early.rss, "rss-growth-MiB")
		b.ReportMetric(float64(late.goroutines-early.goroutines), "goroutine-growth")
		if late.rss > early.rss+16 {
			b.Error("resident memory grew")
		}
	}
}
