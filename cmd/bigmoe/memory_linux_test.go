package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/models/hub/hubtest"
)

// procMemory returns a figure of the running child as the OS counts it, in bytes. rusage's peak would include that of the test.
func (c *child) procMemory(name string) int64 {
	c.t.Helper()
	kibibytes, err := strconv.ParseInt(hasShape(c.t, readFile(c.t, fmt.Sprintf("/proc/%d/status", c.Process.Pid)), name+`:\s*(\d+) kB`)[1], 10, 64)
	must(c.t, err)
	return kibibytes << 10
}

func (c *child) staysWithin(limit int64) {
	c.t.Helper()
	if peak := c.procMemory("VmHWM"); peak > limit {
		c.t.Errorf("%q peaked at %s", c.Args[1:], size.Format(peak))
	}
}

func TestServeTimesTheMachineWithinItsCap(t *testing.T) {
	hubtest.New(t)
	t.Setenv("BIGMOE_API_KEY", "")
	for _, limit := range []int64{100 * size.MiB, 300 * size.MiB} {
		cache := emptyCache(t)
		c := program(t, "serve", "--port", "0", "--no-state", "--memory", size.Format(limit))
		c.Env = append(c.Env, "BIGMOE_CACHE_DIR="+cache)
		c.guarded().says("the page is at")
		url := hasShape(t, c.log.String(), `listening on (\S+)`)[1]
		c.await("the survey", func() bool { return gjson.Get(get(t, url+"/app/status"), "revision").Int() > 0 })
		models := gjson.Parse(get(t, url+"/app/models"))
		c.staysWithin(limit)
		if mode := models.Get(`catalog.#(id=="qwen3-30b").fit.mode`).String(); mode != "too_large" && mode != "crawls" || models.Get("machine.memory").Int() != limit {
			t.Errorf("within %s: %s", size.Format(limit), models)
		}
		// Whether the larger cap is enough depends on this CPU's caches.
		if speeds, err := os.ReadFile(filepath.Join(cache, "speeds.json")); err == nil && (limit == 100*size.MiB || gjson.GetBytes(speeds, "compute").Float() == 0) {
			t.Errorf("within %s it remembered %s", size.Format(limit), speeds)
		}
		must(t, c.Process.Signal(os.Interrupt))
		c.exits(0)
	}
}

func TestBenchTimesTheMachineWithinItsCap(t *testing.T) {
	const limit = 300 * size.MiB
	c := program(t, append(strings.Fields("bench -t 1 -r 100 -p 8 -n 2 --memory"), size.Format(limit), "--out", t.TempDir(), smallModel(t))...)
	c.guarded().says("decode")
	c.staysWithin(limit)
	must(t, c.Process.Signal(os.Interrupt))
	c.exits(exitInterrupted)
}
