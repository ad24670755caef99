package bench

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/sys/probe"
)

// Figures are one run's measurements by name. What was not measured is absent.
type Figures map[string]float64

// GB is the unit of bandwidths.
const GB = 1e9

// The names of figures.
const (
	DecodeRate    = "decode_tok_s"
	PrefillRate   = "prefill_tok_s"
	FirstToken    = "first_token_s" // from the start of the process
	ReadPerToken  = "read_mib_per_token"
	HitRate       = "cache_hit_rate"
	StallShare    = "stall_share"
	PeakMemory    = "peak_mib"
	PlannedMemory = "planned_mib"
	DiskRate      = "disk_gb_s"
	DiskDepth     = "disk_depth"
	DiskShare     = "disk_limit_share"
	MemoryRate    = "memory_gb_s"
	MemoryShare   = "memory_limit_share"
)

// Set stores a figure in that unit, if it is known.
func (f Figures) Set(name string, figure base.Maybe[float64], unit float64) {
	if figure.Known {
		f[name] = figure.Value / unit
	}
}

// SetDiskShare relates a rate of tokens to the most that the disk allows for the bytes that each one read.
func (f Figures) SetDiskShare(rate string, disk probe.Disk) {
	tokens, timed := f[rate]
	if read, counted := f[ReadPerToken]; timed && counted {
		f[DiskShare] = tokens * read * (1 << 20) / disk.BytesPerSecond
	}
}

// A Run is one repeat of a scenario.
type Run struct {
	Scenario string
	Repeat   int
	Figures  Figures
}

// Runs are in the order that they were made.
type Runs []Run

// Values returns a figure from each of a scenario's runs that has it.
func (runs Runs) Values(scenario, figure string) (values []float64) {
	for _, run := range runs {
		if value, ok := run.Figures[figure]; ok && run.Scenario == scenario {
			values = append(values, value)
		}
	}
	return values
}

// Median estimates a scenario's figure.
func (runs Runs) Median(scenario, figure string) Estimate {
	return Median(runs.Values(scenario, figure))
}

func (runs Runs) csv() []byte {
	text := []byte("# bigmoe_runs v1\nscenario,repeat,figure,value\n")
	for _, run := range runs {
		for _, name := range slices.Sorted(maps.Keys(run.Figures)) {
			text = fmt.Appendf(text, "%s,%d,%s,%.6g\n", run.Scenario, run.Repeat, name, run.Figures[name])
		}
	}
	return text
}

// A Folder holds report.md, runs.csv and each run's steps.
type Folder string

// Create makes the folder, and refuses one that has anything in it.
func (f Folder) Create() error {
	entries, err := os.ReadDir(string(f))
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty: name a new folder for the results", f)
	} else if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(string(f), 0o777)
	}
	return err
}

// Save writes all that is known so far, so that an interruption loses only the run that it cuts.
func (f Folder) Save(runs Runs, report string) error {
	return errors.Join(f.write("runs.csv", runs.csv()), f.write("report.md", []byte(report)))
}

// SaveSteps writes a run's per-token CSV.
func (f Folder) SaveSteps(run Run, csv []byte) error {
	return f.write(fmt.Sprintf("%s-%d.csv", run.Scenario, run.Repeat), csv)
}

func (f Folder) write(name string, data []byte) error {
	path := filepath.Join(string(f), name)
	if err := os.WriteFile(path+".partial", data, 0o666); err != nil {
		return err
	}
	return os.Rename(path+".partial", path)
}
