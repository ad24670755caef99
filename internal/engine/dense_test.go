package engine

import (
	"errors"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/offheap"
	"github.com/bigmoe/bigmoe/internal/plan"
	"github.com/bigmoe/bigmoe/internal/synth"
	"github.com/bigmoe/bigmoe/internal/synth/synthtest"
)

func TestHardwareBuffers(t *testing.T) {
	path, refused := synthtest.Model(t, synth.Spec{Layers: 2, Shards: 2}), errors.New("refused")
	want := stock(t, path, small(), 5)
	defer func() { hardwareBuffer = offheap.HardwareBuffer }()
	for _, c := range []struct {
		buffers     int
		asked, held plan.DenseWeights
	}{{100, "", plan.Ahwb}, {1, "", plan.Anon}, {1, plan.Ahwb, ""}} {
		left := c.buffers
		hardwareBuffer = func(size int64) (offheap.Block, error) {
			if left--; left < 0 {
				return offheap.Block{}, refused
			}
			return offheap.Alloc(size)
		}
		e, err := Inspect(path)
		if err != nil {
			t.Fatal(err)
		}
		defer e.Close()
		config, told := small(), false
		config.Flash.Notice = func(text string) { told = told || strings.Contains(text, "ordinary memory") }
		if err := e.Prepare(config); err != nil {
			t.Fatal(err)
		}
		e.Plan.DenseWeights, e.config.Dense = plan.Ahwb, c.asked // as planned on Android
		switch err := e.Load(t.Context(), nil); {
		case c.held == "" && errors.Is(err, refused):
		case err != nil || e.Plan.DenseWeights != c.held || told != (c.held == plan.Anon):
			t.Errorf("%+v: held as %s, told %v, %v", c, e.Plan.DenseWeights, told, err)
		default:
			mustMatch(t, e, want)
		}
	}
}
