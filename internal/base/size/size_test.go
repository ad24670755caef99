package size

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"4000": 4000 * MiB, "4,000": 4000 * MiB, "4 000": 4000 * MiB, "4_000": 4000 * MiB, " 4000 MB ": 4000 * MiB,
		"4G": 4096 * MiB, "4g": 4096 * MiB, "4GB": 4096 * MiB, "4 GiB": 4096 * MiB, "1.5G": 1536 * MiB, "1,5G": 1536 * MiB,
		"0.125G": 128 * MiB, "0": 0, "512k": 512 << 10, "100b": 100,
	} {
		if got, err := Parse(text, MiB); got != want || err != nil {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for text, cause := range map[string]string{
		"": "not a size", "-1": "not a size", "lots": "not a size", "4X": "not a size", "1e3": "not a size", "1,2,3": "not a size",
		"4.000": "thousands or a fraction", "9999999T": "more than any",
	} {
		if _, err := Parse(text, MiB); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("Parse(%q): %v; want %q", text, err, cause)
		}
	}
	if _, err := Parse("6", 0); err == nil || !strings.Contains(err.Error(), "6G") {
		t.Errorf("a bare number with no default unit: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("4,000 MiB")
	f.Fuzz(func(t *testing.T, text string) {
		if n, err := Parse(text, MiB); err == nil && (n < 0 || n > 1<<50) {
			t.Errorf("Parse(%q) = %d", text, n)
		}
	})
}

func TestParseCount(t *testing.T) {
	for text, want := range map[string]int{"8192": 8192, "8k": 8192, " 8 K ": 8192, "8,192": 8192, "8.192": 8192, "131 072": 131072, "0": 0, "010": 10} {
		if got, err := ParseCount(text); got != want || err != nil {
			t.Errorf("ParseCount(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "k", "lots", "1.5", "1,5k", "1.500k", "-1k", "8G", "9223372036854775807k"} {
		if got, err := ParseCount(text); err == nil {
			t.Errorf("ParseCount(%q) = %d", text, got)
		}
	}
}
