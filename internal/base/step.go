package base

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/bigmoe/bigmoe/internal/base/size"
)

// Maybe is a figure that may not have been measured. It is then null in JSON
// and empty in CSV, never zero.
type Maybe[T ~int64 | ~float64] struct {
	Value T
	Known bool
}

// Measured returns a known figure.
func Measured[T ~int64 | ~float64](value T) Maybe[T] { return Maybe[T]{value, true} }

// MarshalJSON implements json.Marshaler.
func (m Maybe[T]) MarshalJSON() ([]byte, error) {
	if !m.Known {
		return []byte("null"), nil
	}
	return json.Marshal(m.Value)
}

// UnmarshalJSON implements json.Unmarshaler.
func (m *Maybe[T]) UnmarshalJSON(data []byte) error {
	*m = Maybe[T]{Known: string(data) != "null"}
	return json.Unmarshal(data, &m.Value)
}

func (m Maybe[T]) plus(other Maybe[T]) Maybe[T] {
	return Maybe[T]{m.Value + other.Value, m.Known && other.Known}
}

// Ratio returns a/b, which is unknown if either is or if b is zero.
func Ratio[A, B ~int64 | ~float64](a Maybe[A], b Maybe[B]) Maybe[float64] {
	if !a.Known || !b.Known || b.Value == 0 {
		return Maybe[float64]{}
	}
	return Measured(float64(a.Value) / float64(b.Value))
}

// Seconds converts a duration.
func Seconds(d Maybe[time.Duration]) Maybe[float64] {
	return Maybe[float64]{d.Value.Seconds(), d.Known}
}

// Phase is the part of a request that a step belongs to.
type Phase string

// The phases.
const (
	PrefillPhase Phase = "prefill"
	DecodePhase  Phase = "decode"
)

// A Step is one pass through the model: a batch of the prompt, or one generated token.
type Step struct {
	Phase    Phase `json:"phase"`
	Position int   `json:"position"` // of its first token in the context
	Tokens   int   `json:"tokens"`

	Wall    time.Duration        `json:"wall_ns"`
	Stall   Maybe[time.Duration] `json:"stall_ns"`   // the average compute thread's wait for experts
	Compute Maybe[time.Duration] `json:"compute_ns"` // the rest of Wall
	CPU     Maybe[time.Duration] `json:"cpu_ns"`     // of all threads

	ReadBytes   Maybe[int64] `json:"read_bytes"`   // experts, wrong guesses included; without a cache, all that the OS read
	WantedBytes Maybe[int64] `json:"wanted_bytes"` // experts routed to
	HitBytes    Maybe[int64] `json:"hit_bytes"`    // of those, already cached
	EarlyBytes  Maybe[int64] `json:"early_bytes"`  // of those, not cached but asked for early by lookahead

	CacheBytes  Maybe[int64] `json:"cache_bytes"` // the cache's size, which shrinks when memory is short
	MajorFaults Maybe[int64] `json:"major_faults"`
	MinorFaults Maybe[int64] `json:"minor_faults"`
	RSS         Maybe[int64] `json:"rss_bytes"`
	PeakRSS     Maybe[int64] `json:"peak_rss_bytes"`
	Swapped     Maybe[int64] `json:"swapped_bytes"`

	Temperature Maybe[float64] `json:"temperature_c"` // of the processor
}

// Add makes s the total of itself and a later step. Memory figures and the temperature become the later one's.
func (s *Step) Add(next Step) {
	if s.Tokens == 0 {
		*s = next
		return
	}
	s.Tokens, s.Wall = s.Tokens+next.Tokens, s.Wall+next.Wall
	s.Stall, s.Compute, s.CPU = s.Stall.plus(next.Stall), s.Compute.plus(next.Compute), s.CPU.plus(next.CPU)
	s.ReadBytes, s.WantedBytes = s.ReadBytes.plus(next.ReadBytes), s.WantedBytes.plus(next.WantedBytes)
	s.HitBytes, s.EarlyBytes = s.HitBytes.plus(next.HitBytes), s.EarlyBytes.plus(next.EarlyBytes)
	s.MajorFaults, s.MinorFaults = s.MajorFaults.plus(next.MajorFaults), s.MinorFaults.plus(next.MinorFaults)
	s.CacheBytes, s.RSS, s.PeakRSS, s.Swapped = next.CacheBytes, next.RSS, next.PeakRSS, next.Swapped
	s.Temperature = next.Temperature
}

// HitRate returns the share of wanted bytes that were cached.
func (s Step) HitRate() Maybe[float64] { return Ratio(s.HitBytes, s.WantedBytes) }

// ReadPerToken returns the bytes read for each token.
func (s Step) ReadPerToken() Maybe[float64] { return Ratio(s.ReadBytes, Measured(int64(s.Tokens))) }

// StallShare returns the share of the time spent waiting for experts.
func (s Step) StallShare() Maybe[float64] { return Ratio(s.Stall, Measured(s.Wall)) }

// Stats sum up one request.
type Stats struct {
	Prefill, Decode Step // totals
	// FirstToken is the time from the request to its first token, and
	// Generating from there to its last, sampling and the caller's work included.
	FirstToken Maybe[time.Duration]
	Generating time.Duration
}

// Add counts a step towards its phase's total.
func (s *Stats) Add(step Step) {
	if step.Phase == PrefillPhase {
		s.Prefill.Add(step)
	} else {
		s.Decode.Add(step)
	}
}

// PrefillRate returns computed prompt tokens a second.
func (s Stats) PrefillRate() Maybe[float64] {
	return Ratio(Measured(int64(s.Prefill.Tokens)), Measured(s.Prefill.Wall.Seconds()))
}

// DecodeRate returns tokens a second after the first, by the wall clock.
func (s Stats) DecodeRate() Maybe[float64] {
	return Ratio(Measured(int64(s.Decode.Tokens)), Measured(max(s.Generating, s.Decode.Wall).Seconds()))
}

// A Setting is one fact about the run that made a record.
type Setting struct{ Name, Value string }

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
