package base

import "time"

// A Layer is one routing of a token, and the experts that it chooses from.
type Layer struct {
	Block         int // as in the file's tensor names
	Experts, Used int
	SliceBytes    []int64 // of one expert, for each of its projections
	DenseBytes    int64   // of the block
}

// ExpertBytes returns the size of one expert.
func (l Layer) ExpertBytes() (bytes int64) {
	for _, slice := range l.SliceBytes {
		bytes += slice
	}
	return bytes
}

// A Trace is every routing choice and every read of one batch.
type Trace struct {
	Routes []Route
	Reads  []Read
}

// A Route is one token's choice of one expert.
type Route struct {
	Layer, Position int // an index into Layers, and the token's place in the context
	Rank, Expert    int
	Weight          float32 // before any dropping; NaN where the model does not tell
	Residency       Residency
	Dropped         bool
}

// A Read is one read of one projection of an expert.
type Read struct {
	Layer, Projection, Expert int
	Guess                     bool
	Offset, Size, Read        int64 // of the slice; Read is the whole pages that cover it
	Latency                   time.Duration
}

// Residency is where a slice is.
type Residency uint8

// The residencies.
const (
	Missing Residency = iota
	Held              // cached from an earlier use
	Early             // read, or being read, on a guess
)

// Activity is what the latest batch did with a slice.
type Activity uint8

// The activities.
const (
	OnDisk Activity = iota
	Cached          // and not used
	Hit
	Fetched
)

// A Verdict is the outcome of comparing streamed logits with stock llama.cpp's.
type Verdict struct {
	Logits        int64 // compared
	Different     int64 // of those, not the same bits
	FirstPosition int   // of a token whose logits differ
	StreamedBytes int64 // of experts read
	CacheBytes    int64
}
