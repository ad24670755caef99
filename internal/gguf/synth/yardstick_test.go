package synth_test

import (
	"path/filepath"
	"testing"

	"github.com/bigmoe/bigmoe/internal/gguf/modelfile"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
)

func TestYardstick(t *testing.T) {
	if size := (synth.Yardstick{}).Size(); size != 18_554_592_768 {
		t.Errorf("the whole yardstick has %d bytes; measurements with it will not compare with earlier ones", size)
	}
	path := filepath.Join(t.TempDir(), "yardstick.gguf")
	if err := synth.WriteYardstick(t.Context(), path, synth.Yardstick{Layers: 1, Experts: 7}, nil); err == nil {
		t.Fatal("wrote fewer experts than a token uses")
	}
	y := synth.Yardstick{Layers: 1, Experts: 9}
	var done int64
	check(t, synth.WriteYardstick(t.Context(), path, y, func(d, _ int64) { done = d }))
	m, err := modelfile.Open(path)
	check(t, err)
	if m.Size != y.Size() || done != m.Size {
		t.Errorf("wrote %d bytes, foretold %d, reported %d", m.Size, y.Size(), done)
	}
	if text, _ := decode(t, m, nil, "a", 2); text == "" {
		t.Error("no text")
	}
}
