package route

import "time"

const (
	maxDepth = 3
	maxRank  = 16
)

// A tuner decides how far lookahead reaches and which guesses are read, from
// how often each kind of guess has been right and how much the disk binds.
//
// A right guess saves at most the time that the disk would have idled, and a
// wrong one delays the reads behind it. So the more the threads wait for the
// disk, the surer a guess must be and the fewer may be in flight.
type tuner struct {
	batch   bool // a prompt's batch, which is guessed better, and has records of its own
	records [2][maxDepth][maxRank]record

	depth   int     // for single tokens; 0 while guessing does not pay
	waiting float64 // recent share of the time spent waiting for the disk
	idle    int     // tokens since a guess was last scored

	began   time.Time
	stalled time.Duration
}

// A record counts recent guesses of one depth and rank. It starts out hopeful.
type record struct{ right, all float64 }

func (r record) precision() float64 { return (r.right + 1) / (r.all + 1) }

func (t *tuner) record(depth, rank int) *record {
	table := &t.records[0]
	if t.batch {
		table = &t.records[1]
	}
	return &table[depth-1][min(rank, maxRank-1)]
}

func (t *tuner) score(depth, rank int, right bool) {
	const memory = 0.99
	r := t.record(depth, rank)
	r.right, r.all = r.right*memory, r.all*memory+1
	if right {
		r.right++
	}
	t.idle = 0
}

func (t *tuner) worthReading(depth, rank int) bool {
	return t.record(depth, rank).precision() >= 0.5+0.4*t.waiting
}

// reach returns how many layers to guess.
func (t *tuner) reach() int {
	if t.batch {
		return 1
	}
	return t.depth
}

// window returns how many reads may be in flight when a guess starts.
func (t *tuner) window() int {
	switch {
	case t.batch:
		return 32 // nothing polls the disk during a long batch's attention, so it is left a long queue
	case t.waiting > 0.2:
		return 2
	}
	return 4
}

func (t *tuner) begin(tokens int, stalled time.Duration) {
	t.batch, t.began, t.stalled = tokens > 1, time.Now(), stalled
}

// end learns from a token, given the total time stalled so far.
func (t *tuner) end(stalled time.Duration) {
	if !t.batch {
		t.adapt(float64(stalled-t.stalled) / float64(max(1, time.Since(t.began))))
	}
}

func (t *tuner) adapt(waited float64) {
	const retryAfter = 8 // tokens
	t.waiting += (waited - t.waiting) / 4
	t.idle++
	switch {
	case t.depth == 0:
		if waited > 0 && (t.worthReading(1, 0) || t.idle > retryAfter) {
			t.depth = 1
		}
	case !t.worthReading(t.depth, 0), t.depth > 1 && t.waiting < 0.04, t.idle > retryAfter && waited == 0:
		t.depth-- // the guesses are poor, or the disk keeps up without them, or all is cached
	case t.depth < maxDepth && t.waiting > 0.1 && t.worthReading(t.depth+1, 0):
		t.depth++
	}
}
