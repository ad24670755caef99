package telemetry

import (
	"encoding/csv"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"time"
)

// A Setting is one fact about the run that made a record.
type Setting struct{ Name, Value string }

const csvVersion = "# bigmoe_steps v1"

var columns = []struct {
	name string
	text func(Step) string
}{
	{"phase", func(s Step) string { return string(s.Phase) }},
	{"position", func(s Step) string { return strconv.Itoa(s.Position) }},
	{"tokens", func(s Step) string { return strconv.Itoa(s.Tokens) }},
	{"wall_ms", func(s Step) string { return milliseconds(Measured(s.Wall)) }},
	{"stall_ms", func(s Step) string { return milliseconds(s.Stall) }},
	{"compute_ms", func(s Step) string { return milliseconds(s.Compute) }},
	{"cpu_ms", func(s Step) string { return milliseconds(s.CPU) }},
	{"read_bytes", func(s Step) string { return count(s.ReadBytes) }},
	{"wanted_bytes", func(s Step) string { return count(s.WantedBytes) }},
	{"hit_bytes", func(s Step) string { return count(s.HitBytes) }},
	{"early_bytes", func(s Step) string { return count(s.EarlyBytes) }},
	{"cache_bytes", func(s Step) string { return count(s.CacheBytes) }},
	{"major_faults", func(s Step) string { return count(s.MajorFaults) }},
	{"minor_faults", func(s Step) string { return count(s.MinorFaults) }},
	{"rss_bytes", func(s Step) string { return count(s.RSS) }},
	{"swapped_bytes", func(s Step) string { return count(s.Swapped) }},
	{"temperature_c", func(s Step) string { return decimal(s.Temperature, 1) }},
}

func milliseconds(d Maybe[time.Duration]) string {
	return decimal(Maybe[float64]{d.Value.Seconds() * 1000, d.Known}, 3)
}

func decimal(x Maybe[float64], places int) string {
	if !x.Known {
		return ""
	}
	return strconv.FormatFloat(x.Value, 'f', places, 64)
}

func count(n Maybe[int64]) string {
	if !n.Known {
		return ""
	}
	return strconv.FormatInt(n.Value, 10)
}

// CSV writes a row for each step as it happens, so the file is whole whenever the run ends.
type CSV struct{ out *csv.Writer }

// NewCSV writes the format's version, the settings and the header.
func NewCSV(w io.Writer, settings []Setting) (*CSV, error) {
	preamble := csvVersion + "\n"
	for _, s := range settings {
		// Escaped, so that a model's name cannot start a cell, a line or a formula.
		preamble += fmt.Sprintf("# %s=%s\n", s.Name, url.PathEscape(s.Value))
	}
	if _, err := io.WriteString(w, preamble); err != nil {
		return nil, err
	}
	var header []string
	for _, column := range columns {
		header = append(header, column.name)
	}
	c := &CSV{csv.NewWriter(w)}
	return c, c.out.WriteAll([][]string{header})
}

// Write adds a row.
func (c *CSV) Write(s Step) error {
	var row []string
	for _, column := range columns {
		row = append(row, column.text(s))
	}
	return c.out.WriteAll([][]string{row})
}
