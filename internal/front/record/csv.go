package record

import (
	"bufio"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base"
)

const csvVersion = "# bigmoe_steps v1"

var columns = []struct {
	name string
	text func(base.Step) string
}{
	{"phase", func(s base.Step) string { return string(s.Phase) }},
	{"position", func(s base.Step) string { return strconv.Itoa(s.Position) }},
	{"tokens", func(s base.Step) string { return strconv.Itoa(s.Tokens) }},
	{"wall_ms", func(s base.Step) string { return milliseconds(base.Measured(s.Wall)) }},
	{"stall_ms", func(s base.Step) string { return milliseconds(s.Stall) }},
	{"compute_ms", func(s base.Step) string { return milliseconds(s.Compute) }},
	{"cpu_ms", func(s base.Step) string { return milliseconds(s.CPU) }},
	{"read_bytes", func(s base.Step) string { return count(s.ReadBytes) }},
	{"wanted_bytes", func(s base.Step) string { return count(s.WantedBytes) }},
	{"hit_bytes", func(s base.Step) string { return count(s.HitBytes) }},
	{"early_bytes", func(s base.Step) string { return count(s.EarlyBytes) }},
	{"cache_bytes", func(s base.Step) string { return count(s.CacheBytes) }},
	{"major_faults", func(s base.Step) string { return count(s.MajorFaults) }},
	{"minor_faults", func(s base.Step) string { return count(s.MinorFaults) }},
	{"rss_bytes", func(s base.Step) string { return count(s.RSS) }},
	{"swapped_bytes", func(s base.Step) string { return count(s.Swapped) }},
	{"temperature_c", func(s base.Step) string { return decimal(s.Temperature, 1) }},
}

func milliseconds(d base.Maybe[time.Duration]) string {
	return decimal(base.Maybe[float64]{Value: d.Value.Seconds() * 1000, Known: d.Known}, 3)
}

func decimal(x base.Maybe[float64], places int) string {
	if !x.Known {
		return ""
	}
	return strconv.FormatFloat(x.Value, 'f', places, 64)
}

func count(n base.Maybe[int64]) string {
	if !n.Known {
		return ""
	}
	return strconv.FormatInt(n.Value, 10)
}

// NewStepWriter starts a `bigmoe_steps v1` with the settings and the header. It writes a row for
// each step as it happens, so the file is whole whenever the run ends. No cell needs quoting.
func NewStepWriter(w io.Writer, info bigmoe.Info) Writer {
	out := bufio.NewWriter(w) // which keeps the first error
	fmt.Fprintln(out, csvVersion)
	for _, s := range info.Settings {
		// Escaped, so that a model's name cannot start a cell, a line or a formula.
		fmt.Fprintf(out, "# %s=%s\n", s.Name, url.PathEscape(s.Value))
	}
	cells := make([]string, len(columns))
	for i, column := range columns {
		cells[i] = column.name
	}
	fmt.Fprintln(out, strings.Join(cells, ","))
	_ = out.Flush()
	return func(_ int, s bigmoe.Step, _ *bigmoe.Trace) error {
		for i, column := range columns {
			cells[i] = column.text(s)
		}
		fmt.Fprintln(out, strings.Join(cells, ","))
		return out.Flush()
	}
}
