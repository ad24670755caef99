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
	Stock                            bool
	Threads, Readers, Context, Batch int
	DenseWeights                     DenseWeights

	// Reserve is the memory left to the system, for which the cache shrinks if it must.
	Reserve int64
	// Budget is the most that the process may use. The five parts below it add up to Total.
	Budget                                int64
	Program, Dense, State, Compute, Cache int64

	// Summary says in a sentence how the model runs, and Reasons explain each choice.
	Summary string
	Reasons []Reason
	// Notices are choices that the user would not expect.
	Notices []string
}

// A Reason explains one choice.
type Reason struct{ Subject, Choice, Why string }

// Total returns the memory that the plan uses at most.
func (p Plan) Total() int64 { return p.Program + p.Dense + p.State + p.Compute + p.Cache }
