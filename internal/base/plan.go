package base

// DenseWeights says how the weights that every token uses are held.
type DenseWeights string

// The ways to hold dense weights.
const (
	Anon DenseWeights = "anon" // copied to private memory, which the OS cannot simply drop
	Mmap DenseWeights = "mmap" // mapped, and read when first used
	Warm DenseWeights = "warm" // mapped, and read at load
	Ahwb DenseWeights = "ahwb" // copied to Android's hardware buffers, which the OS cannot swap either
)

// Plan is how a model will run. Sizes are in bytes.
type Plan struct {
	Stock bool
	// Context is the most tokens that a conversation can grow to, and ContextBound what sets that.
	Threads, Readers, Context, Batch int
	ContextBound                     ContextBound
	Checkpoints                      int // copies of the state that cannot be cut back
	DenseWeights                     DenseWeights

	// Reserve is the memory left to the system, for which the cache shrinks if it must.
	Reserve int64
	// Budget is the most that the process may use. The five parts below it add up to Total, while the conversation is short.
	Budget                                int64
	Program, Dense, State, Compute, Cache int64
	// CacheAtLimit is what the longest conversation leaves of the cache, which gives way as State and Compute grow.
	CacheAtLimit int64

	// Summary says in a sentence how the model runs, and Reasons explain each choice.
	Summary string
	Reasons []Reason
	// Notices are choices that the user would not expect.
	Notices []string
}

// ContextBound is what keeps a context from growing further.
type ContextBound string

// The bounds.
const (
	BoundTraining ContextBound = "training" // the length that the model was trained for
	BoundMemory   ContextBound = "memory"
	BoundAsked    ContextBound = "asked" // the user's own cap
)

// Remedy says how to get a longer context, after ", or ", or is empty if nothing would help.
func (b ContextBound) Remedy() string {
	return map[ContextBound]string{BoundMemory: ", or give BigMoe more memory", BoundAsked: ", or lift the cap that you set on the context (-c)"}[b]
}

// A Reason explains one choice.
type Reason struct{ Subject, Choice, Why string }

// Total returns the memory that the plan uses at most until the context grows.
func (p Plan) Total() int64 { return p.Program + p.Dense + p.State + p.Compute + p.Cache }
