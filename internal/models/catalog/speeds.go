package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
	"github.com/bigmoe/bigmoe/internal/sys/paths"
	"github.com/bigmoe/bigmoe/internal/sys/probe"
)

// Speeds are in bytes a second. Zero means unmeasured.
type Speeds struct {
	Disk    float64 `json:"disk"`    // of direct reads in the model folder
	Compute float64 `json:"compute"` // at which the cores go through 4-bit weights in memory
}

const (
	speedsFile   = "speeds.json"
	speedsFormat = 1
	speedsLife   = 24 * time.Hour // one taken on a busy machine must not mislead for long
)

// remembered is the file of the last measurement. It holds only while its conditions do.
type remembered struct {
	conditions
	Measured time.Time `json:"measured"`
	Speeds
}

type conditions struct {
	Format  int    `json:"format"`
	Dir     string `json:"dir"`
	CPU     string `json:"cpu"`
	Threads int    `json:"threads"`
}

func conditionsOf(dir string, facts machine.Facts) conditions {
	return conditions{speedsFormat, dir, facts.CPU, facts.Threads}
}

// Remembered returns the last measurement, if it is recent and of this machine and model folder.
func Remembered(dir string, facts machine.Facts) (Speeds, bool) {
	path, err := paths.InCache(speedsFile)
	if err != nil {
		return Speeds{}, false
	}
	var r remembered
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &r) != nil || r.conditions != conditionsOf(dir, facts) || time.Since(r.Measured).Abs() > speedsLife {
		return Speeds{}, false
	}
	return r.Speeds, true
}

// Measure times the cores, and the disk of the model folder dir, and remembers the result. It takes
// about three seconds, in which nothing else should run, and needs llama.cpp loaded but no model.
// It keeps the process within limit, unless that is 0. With an error it still returns what it could measure.
func Measure(ctx context.Context, dir string, facts machine.Facts, limit int64) (s Speeds, err error) {
	if s.Compute, _, _, err = kernel.Bandwidth(facts.Threads, llama.Q4_K, probe.Room(facts.AvailableMemory, limit)); err != nil {
		return s, err
	}
	disk, err := probe.Folder(ctx, dir) // in less memory than the cores took
	if err != nil {
		return s, err
	}
	if disk.Direct { // or it is the page cache that was timed
		s.Disk = disk.BytesPerSecond
	}
	path, pathErr := paths.InCache(speedsFile)
	data, err := json.MarshalIndent(remembered{conditionsOf(dir, facts), time.Now(), s}, "", "\t")
	if err := errors.Join(pathErr, err); err != nil {
		return s, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return s, err
	}
	return s, os.WriteFile(path, data, 0o644)
}
