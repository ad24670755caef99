package telemetry

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestUnmeasuredIsNeverZero(t *testing.T) {
	step := Step{Phase: Decode, Tokens: 1, Wall: time.Second, HitBytes: Measured(int64(0))}
	var out strings.Builder
	c, err := NewCSV(&out, []Setting{{"model", "a,=1\nb"}})
	if err != nil || c.Write(step) != nil {
		t.Fatal(err)
	}
	if lines := strings.Split(out.String(), "\n"); lines[1] != "# model=a%2C=1%0Ab" || strings.TrimRight(lines[3], ",") != "decode,0,1,1000.000,,,,,,0" {
		t.Errorf("CSV: %q", lines)
	}
	if text, _ := json.Marshal(step); !strings.Contains(string(text), `"read_bytes":null`) || !strings.Contains(string(text), `"hit_bytes":0`) {
		t.Errorf("JSON: %s", text)
	}
	var stats Stats
	stats.Add(Step{Phase: Decode, Tokens: 1, Wall: time.Second, ReadBytes: Measured(int64(5))})
	stats.Add(step)
	if stats.Generating = 4 * time.Second; stats.String() != "decode 0.50 tok/s" {
		t.Errorf("a total with a part unmeasured, by the wall clock: %q", stats)
	}
}
