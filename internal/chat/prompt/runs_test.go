package prompt

import (
	"slices"
	"strings"
	"testing"
)

func TestOnlyVeryLongRunsAreCut(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       []int
	}{
		{"prose", strings.Repeat("one word, ", 5000), nil},
		{"base64", strings.Repeat("aGVsbG8+", 5000), nil},
		{"just short", "1" + strings.Repeat("a", maxRun-1) + "1", nil},
		{"letters", "1" + strings.Repeat("aZ", maxRun), []int{4097, 8193, 12289}},
		{"letters with marks", strings.Repeat("e\u0301", maxRun/2), []int{6144}},
		{"Chinese", strings.Repeat("中", maxRun), []int{3 * 4096}},
		{"digits", strings.Repeat("7", maxRun), []int{4096}},
		{"signs and line breaks", strings.Repeat("/\n", maxRun/2), []int{4096}},
		{"before a special token", strings.Repeat(".", maxRun-2) + "<|end|>", []int{4096}},
	} {
		if got := runCuts(c.text); !slices.Equal(got, c.want) {
			t.Errorf("%s: cut at %v, want %v", c.name, got, c.want)
		}
	}
}
