package kernel

import (
	"sync/atomic"

	"github.com/bigmoe/bigmoe/internal/sys/offheap"
	"github.com/bigmoe/bigmoe/internal/sys/spin"
)

// A Thread is one of those that compute a node.
type Thread struct {
	*Workspace
	Index, Count int
	Team         *Team
	Between      func() // is called now and then
}

// A Team is what the threads of one node share. Its zero value is ready, and it must be freed.
type Team struct {
	taken atomic.Int32 // tasks; 0 between nodes

	growing  spin.Mutex
	parts    []softmax
	finished []atomic.Int32 // of each group's parts; 0 between nodes
	sums     offheap.Buffer
}

// Free returns the team's memory to the OS.
func (t *Team) Free() { t.sums.Free() }

// reserve makes room for the parts of attention's groups, which each have size sums. All the threads of a node ask for the same.
func (t *Team) reserve(groups, parts, size int) (sums []float32) {
	t.growing.Lock()
	defer t.growing.Unlock()
	if len(t.finished) < groups {
		t.finished = make([]atomic.Int32, groups)
	}
	if len(t.parts) < groups*parts {
		t.parts = make([]softmax, groups*parts)
	}
	return offheap.Slice[float32](&t.sums, groups*parts*size)
}

// each shares n tasks among the threads as they come for them, so that a slow core holds none up. A node may call it once.
func (t Thread) each(n int, do func(task int)) {
	task := int(t.Team.taken.Add(1)) - 1
	for ; task < n; task = int(t.Team.taken.Add(1)) - 1 {
		do(task)
	}
	if task == n+t.Count-1 { // the last to find nothing left
		t.Team.taken.Store(0)
	}
}

// share returns this thread's even part of n things.
func (t Thread) share(n int) (from, to int) {
	return n * t.Index / t.Count, n * (t.Index + 1) / t.Count
}
