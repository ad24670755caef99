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

// Widest returns the greatest block number and counts of experts among the layers.
func Widest(layers []bigmoe.Layer) (w bigmoe.Layer) {
	w.Block = -1
	for _, l := range layers {
		w.Block, w.Experts, w.Used = max(w.Block, l.Block), max(w.Experts, l.Experts), max(w.Used, l.Used)
	}
	return w
}

// beginTrace starts a file of either format, up to the middle of its second line, and
// numbers each of info.Layers. Its writer keeps the first error.
func beginTrace(w io.Writer, version string, info bigmoe.Info) (out *bufio.Writer, numbers []int) {
	out, count := bufio.NewWriter(w), Widest(info.Layers).Block+1
	for _, l := range info.Layers {
		number := l.Block
		if number < 0 || slices.Contains(numbers, number) { // a block may route twice
			number, count = count, count+1
		}
		numbers = append(numbers, number)
	}
	fmt.Fprintf(out, "%s\n# model=%s arch=%s n_layer=%d", version, word(info.Path), word(info.Architecture), count)
	if info.Lossy != (bigmoe.Lossy{}) {
		fmt.Fprint(out, " lossless=0")
	}
	return out, numbers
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

// Bit writes a switch as the formats do.
func Bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// NewRouteWriter starts a `route_trace v1`: a row for each token, layer and chosen expert.
func NewRouteWriter(w io.Writer, info bigmoe.Info) Writer {
	out, numbers := beginTrace(w, routeVersion, info)
	widest := Widest(info.Layers)
	fmt.Fprintf(out, " n_expert=%d n_expert_used=%d\n", widest.Experts, widest.Used)
	for i, l := range info.Layers {
		fmt.Fprintf(out, "# layer=%d expert_bytes=%d dense_bytes=%d\n", numbers[i], l.ExpertBytes(), l.DenseBytes)
	}
	fmt.Fprintln(out, routeColumns)
	_ = out.Flush()
	return func(turn int, step bigmoe.Step, t *bigmoe.Trace) error {
		charged := map[[2]int]bool{}
		for _, r := range t.Routes {
			var bytes int64
			if expert := [2]int{r.Layer, r.Expert}; r.Residency == base.Missing && !r.Dropped && !charged[expert] {
				charged[expert], bytes = true, info.Layers[r.Layer].ExpertBytes()
			}
			weight := "nan"
			if !math.IsNaN(float64(r.Weight)) {
				weight = strconv.FormatFloat(float64(r.Weight), 'g', 6, 32)
			}
			fmt.Fprintf(out, "%d,%d,%d,%d,%d,%d,%s,%d,%d,%d\n", turn, Bit(step.Phase == base.DecodePhase), r.Position,
				numbers[r.Layer], r.Rank, r.Expert, weight, r.Residency, bytes, Bit(r.Dropped))
		}
		return out.Flush()
	}
}

// NewIOWriter starts an `io_trace v1`: a row for each read of one projection of an expert.
// All reads share one queue, lane 0.
func NewIOWriter(w io.Writer, info bigmoe.Info) Writer {
	out, numbers := beginTrace(w, ioVersion, info)
	fmt.Fprintf(out, " n_threads=%d io_threads=%d o_direct=%d overlap=1\n%s\n", info.Plan.Threads, info.Plan.Readers, Bit(info.DirectIO), ioColumns)
	_ = out.Flush()
	return func(turn int, step bigmoe.Step, t *bigmoe.Trace) error {
		for _, r := range t.Reads {
			fmt.Fprintf(out, "%d,%d,%d,%d,%d,%d,0,%d,%d,%d,%d,%d\n", turn, Bit(step.Phase == base.DecodePhase), step.Position+step.Tokens-1,
				numbers[r.Layer], r.Expert, r.Projection, Bit(r.Guess), r.Offset, r.Size, r.Read, r.Latency.Nanoseconds())
		}
		return out.Flush()
	}
}
