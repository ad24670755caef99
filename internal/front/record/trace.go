package record

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base"
)

const (
	routeVersion = "# route_trace v1"
	routeColumns = "turn,phase,step,layer,slot,expert,weight,residency,expert_bytes,dropped"
	ioVersion    = "# io_trace v1"
	ioColumns    = "turn,phase,step,layer,expert,proj,lane,spec,offset,req_bytes,read_bytes,latency_ns"
)

// A table is what both formats share. Its writer keeps the first error.
type table struct {
	out     *bufio.Writer
	numbers []int // of each of Info.Layers
}

// newTable starts a file, up to the middle of its second line.
func newTable(w io.Writer, version string, info bigmoe.Info) table {
	t := table{out: bufio.NewWriter(w)}
	count := 0
	for _, l := range info.Layers {
		count = max(count, l.Block+1)
	}
	for _, l := range info.Layers {
		number := l.Block
		if number < 0 || slices.Contains(t.numbers, number) { // a block may route twice
			number, count = count, count+1
		}
		t.numbers = append(t.numbers, number)
	}
	fmt.Fprintf(t.out, "%s\n# model=%s arch=%s n_layer=%d", version, word(info.Path), word(info.Architecture), count)
	if info.Lossy != (bigmoe.Lossy{}) {
		fmt.Fprint(t.out, " lossless=0")
	}
	return t
}

// word replaces what would end a value, a cell or a line of the preamble.
func word(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsControl(r) || r == ',' || r == ';' {
			return '_'
		}
		return r
	}, text)
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

type routeWriter struct {
	table
	layers []bigmoe.Layer
}

// NewRouteWriter starts a `route_trace v1`: a row for each token, layer and chosen expert.
func NewRouteWriter(w io.Writer, info bigmoe.Info) Writer {
	t, experts, used := newTable(w, routeVersion, info), 0, 0
	for _, l := range info.Layers {
		experts, used = max(experts, l.Experts), max(used, l.Used)
	}
	fmt.Fprintf(t.out, " n_expert=%d n_expert_used=%d\n", experts, used)
	for i, l := range info.Layers {
		fmt.Fprintf(t.out, "# layer=%d expert_bytes=%d dense_bytes=%d\n", t.numbers[i], l.ExpertBytes(), l.DenseBytes)
	}
	fmt.Fprintln(t.out, routeColumns)
	_ = t.out.Flush()
	return &routeWriter{t, info.Layers}
}

func (w *routeWriter) Write(turn int, step bigmoe.Step, t *bigmoe.Trace) error {
	charged := map[[2]int]bool{}
	for _, r := range t.Routes {
		var bytes int64
		if expert := [2]int{r.Layer, r.Expert}; r.Residency == base.Missing && !r.Dropped && !charged[expert] {
			charged[expert], bytes = true, w.layers[r.Layer].ExpertBytes()
		}
		weight := "nan"
		if !math.IsNaN(float64(r.Weight)) {
			weight = strconv.FormatFloat(float64(r.Weight), 'g', 6, 32)
		}
		fmt.Fprintf(w.out, "%d,%d,%d,%d,%d,%d,%s,%d,%d,%d\n", turn, bit(step.Phase == base.DecodePhase), r.Position,
			w.numbers[r.Layer], r.Rank, r.Expert, weight, r.Residency, bytes, bit(r.Dropped))
	}
	return w.out.Flush()
}

type ioWriter struct{ table }

// NewIOWriter starts an `io_trace v1`: a row for each read of one projection of an expert.
// All reads share one queue, lane 0.
func NewIOWriter(w io.Writer, info bigmoe.Info) Writer {
	t := newTable(w, ioVersion, info)
	buffered := !info.DirectIO
	fmt.Fprintf(t.out, " n_threads=%d io_threads=%d o_direct=%d overlap=1\n%s\n", info.Plan.Threads, info.Plan.Readers, bit(!buffered), ioColumns)
	_ = t.out.Flush()
	return &ioWriter{t}
}

func (w *ioWriter) Write(turn int, step bigmoe.Step, t *bigmoe.Trace) error {
	for _, r := range t.Reads {
		fmt.Fprintf(w.out, "%d,%d,%d,%d,%d,%d,0,%d,%d,%d,%d,%d\n", turn, bit(step.Phase == base.DecodePhase), step.Position+step.Tokens-1,
			w.numbers[r.Layer], r.Expert, r.Projection, bit(r.Guess), r.Offset, r.Size, r.Read, r.Latency.Nanoseconds())
	}
	return w.out.Flush()
}
