package record

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base"
)

func TestUnmeasuredIsNeverZero(t *testing.T) {
	step := base.Step{Phase: base.DecodePhase, Tokens: 1, Wall: time.Second, HitBytes: base.Measured(int64(0))}
	var out strings.Builder
	if err := NewStepWriter(&out, bigmoe.Info{Settings: []base.Setting{{Name: "model", Value: "a,=1\nb"}}})(0, step, nil); err != nil {
		t.Fatal(err)
	}
	if lines := strings.Split(out.String(), "\n"); lines[1] != "# model=a%2C=1%0Ab" || strings.TrimRight(lines[3], ",") != "decode,0,1,1000.000,,,,,,0" {
		t.Errorf("CSV: %q", lines)
	}
	if text, _ := json.Marshal(step); !strings.Contains(string(text), `"read_bytes":null`) || !strings.Contains(string(text), `"hit_bytes":0`) {
		t.Errorf("JSON: %s", text)
	}
	var stats base.Stats
	stats.Add(base.Step{Phase: base.DecodePhase, Tokens: 1, Wall: time.Second, ReadBytes: base.Measured(int64(5))})
	stats.Add(step)
	if stats.Generating = 4 * time.Second; stats.String() != "decode 0.50 tok/s" {
		t.Errorf("a total with a part unmeasured, by the wall clock: %q", stats)
	}
}
