package engine

import (
	"errors"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

func TestHardwareBuffers(t *testing.T) {
	path, refused := synthtest.Model(t, synth.Spec{Layers: 2, Shards: 2}), errors.New("refused")
	want := stock(t, path, small(), 5)
	defer func() { hardwareBuffer = offheap.HardwareBuffer }()
	for _, c := range []struct {
		buffers     int
		asked, held base.DenseWeights
	}{{100, "", base.Ahwb}, {1, "", base.Anon}, {1, base.Ahwb, ""}} {
		left := c.buffers
		hardwareBuffer = func(size int64) (offheap.Block, error) {
			if left--; left < 0 {
				return offheap.Block{}, refused
			}
			return offheap.Alloc(size)
		}
		config, told := small(), false
		config.Flash.Notice = func(text string) { told = told || strings.Contains(text, "ordinary memory") }
		config.beforeLoad = func(e *Engine) { e.plan.DenseWeights, e.config.Dense = base.Ahwb, c.asked } // as planned on Android
		switch e, err := tryOpen(t, path, config); {
		case c.held == "" && errors.Is(err, refused):
		case err != nil:
			t.Errorf("%+v: %v", c, err)
		case e.plan.DenseWeights != c.held || told != (c.held == base.Anon):
			t.Errorf("%+v: held as %s, told %v", c, e.plan.DenseWeights, told)
		default:
			mustMatch(t, e, want)
		}
	}
}
