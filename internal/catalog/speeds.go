package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/bigmoe/bigmoe/internal/bench"
	"github.com/bigmoe/bigmoe/internal/flash"
	"github.com/bigmoe/bigmoe/internal/kernel"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llamadist"
	"github.com/bigmoe/bigmoe/internal/machine"
	"github.com/bigmoe/bigmoe/internal/modelfile"
	"github.com/bigmoe/bigmoe/internal/size"
)

// Speeds are in bytes a second. Zero means unmeasured.
type Speeds struct {
	Disk    float64 `json:"disk"`    // of direct reads in the model folder
	Compute float64 `json:"compute"` // at which the cores go through 4-bit weights in memory
}

const (
	speedsFormat = 1
	speedsLife   = 24 * time.Hour // one taken on a busy machine must not mislead for long
	probeSize    = 128 * size.MiB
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

func speedsPath() (string, error) {
	dir, err := llamadist.CacheDir()
	return filepath.Join(dir, "speeds.json"), err
}

// Remembered returns the last measurement, if it is recent and of this machine and model folder.
func Remembered(dir string, facts machine.Facts) (Speeds, bool) {
	path, err := speedsPath()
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
	if s.Compute, _, _, err = kernel.Bandwidth(facts.Threads, llama.Q4_K, bench.Room(facts.AvailableMemory, limit)); err != nil {
		return s, err
	}
	disk, err := MeasureFolder(ctx, dir, flash.Options{}) // in less memory than the cores took
	if err != nil {
		return s, err
	}
	if disk.Direct { // or it is the page cache that was timed
		s.Disk = disk.BytesPerSecond
	}
	path, pathErr := speedsPath()
	data, err := json.MarshalIndent(remembered{conditionsOf(dir, facts), time.Now(), s}, "", "\t")
	if err := errors.Join(pathErr, err); err != nil {
		return s, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return s, err
	}
	return s, os.WriteFile(path, data, 0o644)
}

// MeasureFolder times reads of a file that it writes in the model folder dir and deletes again.
func MeasureFolder(ctx context.Context, dir string, options flash.Options) (bench.Disk, error) {
	dir = filepath.Join(dir, ".locks") // Hugging Face's tools complain of a strange file anywhere else
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return bench.Disk{}, err
	}
	probe, err := os.CreateTemp(dir, "bigmoe-probe-*")
	if err != nil {
		return bench.Disk{}, err
	}
	defer os.Remove(probe.Name())
	_, err = io.CopyN(probe, rand.NewChaCha8([32]byte{}), probeSize) // random, in case the disk compresses
	if err := errors.Join(err, probe.Sync(), probe.Close()); err != nil {
		return bench.Disk{}, err
	}
	return bench.MeasureDisk(ctx, &modelfile.Model{Shards: []string{probe.Name()}}, options)
}
