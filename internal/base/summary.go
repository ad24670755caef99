package base

import (
	"fmt"
	"strings"

	"github.com/bigmoe/bigmoe/internal/base/size"
)

// String sums a request up in a line, leaving out what was not measured.
func (s Stats) String() string {
	var parts []string
	add := func(format string, figure Maybe[float64], scale float64) {
		if figure.Known {
			parts = append(parts, fmt.Sprintf(format, figure.Value*scale))
		}
	}
	add("decode %.2f tok/s", s.DecodeRate(), 1)
	add("prefill %.1f tok/s", s.PrefillRate(), 1)
	add("first token %.2f s", Seconds(s.FirstToken), 1)
	add("%.0f%% cache hits", s.Decode.HitRate(), 100)
	if read := s.Decode.ReadPerToken(); read.Known {
		parts = append(parts, size.Format(int64(read.Value))+" read per token")
	}
	add("%.0f%% waiting for the disk", s.Decode.StallShare(), 100)
	return strings.Join(parts, ", ")
}
