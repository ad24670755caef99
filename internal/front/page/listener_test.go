package page_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/server"
	"github.com/bigmoe/bigmoe/internal/front/server/servertest"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
)

// BenchmarkListener streams one answer in pairs, with and without a listener to /events, in alternating order.
// The experts are all cached, as a disk's noise would hide the cost.
func BenchmarkListener(b *testing.B) {
	path, tokens := os.Getenv("BIGMOE_BENCH_MODEL"), 9
	if path == "" {
		path, tokens = synthtest.Model(b, synth.Spec{Layers: 24, Experts: 32}), 24
	}
	model, err := bigmoe.Open(b.Context(), path, bigmoe.Options{NoStateStore: true})
	must(b, err)
	url := servertest.Start(b, server.Config{}, model).URL
	rate := func(listening bool) float64 {
		if listening {
			ctx, leave := context.WithCancel(b.Context())
			defer leave()
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/events", nil)
			must(b, err)
			events, err := http.DefaultClient.Do(request)
			must(b, err)
			go func() { _, _ = io.Copy(io.Discard, events.Body) }()
		}
		body := fmt.Sprintf(`{"prompt": "Once", "max_tokens": %d, "temperature": 0, "ignore_eos": true, "stream": true}`, tokens)
		response, err := http.Post(url+"/v1/completions", "application/json", strings.NewReader(body))
		must(b, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		must(b, err)
		_, timings, _ := strings.Cut(string(answer), `"timings":`)
		return gjson.Get(timings, "predicted_per_second").Float()
	}
	rate(false) // fills the cache

	var pairs, rates, costs, squares float64
	for first := true; b.Loop(); first = !first {
		got := map[bool]float64{first: rate(first)}
		got[!first] = rate(!first)
		cost := 100 * math.Log(got[false]/got[true])
		pairs, rates, costs, squares = pairs+1, rates+got[false], costs+cost, squares+cost*cost
	}
	b.ReportMetric(rates/pairs, "tok/s")
	b.ReportMetric(costs/pairs, "%cost")
	b.ReportMetric(math.Sqrt((squares-costs*costs/pairs)/(pairs-1)/pairs), "%stderr")
}
