package bench

import (
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/gguf/modelfile"
	"github.com/bigmoe/bigmoe/internal/sys/probe"
)

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestReport(t *testing.T) {
	r := report{
		model:    &modelfile.Model{Name: "<b>a|b\n# c (random weights)", Shards: []string{"/home/someone/m.gguf"}},
		generate: 128, warm: true,
		infos: map[string]bigmoe.Info{decode: {Path: "/home/someone/m.gguf", Settings: []bigmoe.Setting{{Name: "model", Value: "[m](x)"}}}, baseline + decode: {}},
		runs: Runs{
			{decode, 1, Figures{DecodeRate: 8, DiskShare: 0.8, MemoryShare: 0.4}},
			{baseline + decode, 1, Figures{DecodeRate: 0.5}},
		},
	}
	text := r.markdown()
	wantAll(t, text, `\<b\>a\|b # c`, `model=\[m\](x)`, "Its weights are random", "may not have started cold",
		"| Decode of 128 tokens, tok/s | 8.00 | 0.500 | 16.0 |", "| Decode: cache hit rate | not measured |",
		"Memory allows 20.0 tok/s", "the disk 10.0 tok/s", "80% of the lower limit", "The disk binds")
	if strings.Contains(text, "someone") {
		t.Errorf("the report names a folder:\n%s", text)
	}
	r.runs[0].Figures[DiskShare] = 0
	wantAll(t, r.binding(), "Neither binds")
	r.runs[0].Figures[MemoryShare] = 0.7
	wantAll(t, r.binding(), "Memory binds")
}

func TestDiskShare(t *testing.T) {
	f, disk := Figures{DecodeRate: 6}, probe.Disk{BytesPerSecond: 2 << 30}
	if f.SetDiskShare(DecodeRate, disk); len(f) != 1 {
		t.Errorf("a share of reads that were not counted: %v", f)
	}
	f[ReadPerToken] = 256
	if f.SetDiskShare(DecodeRate, disk); f[DiskShare] != 0.75 {
		t.Errorf("6 tok/s of a possible 8 gave %v", f)
	}
}

func TestLossyFiguresAreLabelled(t *testing.T) {
	r := report{infos: map[string]bigmoe.Info{decode: {Lossy: bigmoe.Lossy{CacheAware: 0.15}}}, runs: Runs{{Scenario: decode, Figures: Figures{DecodeRate: 1}}}}
	if text := r.speeds(); !strings.Contains(text, "BigMoe, lossy (cache-aware 0.15)") {
		t.Error(text)
	}
}
