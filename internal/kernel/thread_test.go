package kernel

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
)

// atOnce is by on goroutines, which give way to each other in the middle of their tasks.
func (p *nodeTrial) atOnce(o Operation, team *Team) []float32 {
	out := elements[float32](&p.node[0])
	clear(out)
	var running sync.WaitGroup
	for thread := range p.threads {
		running.Go(func() {
			w := NewWorkspace()
			defer w.Close()
			o.Compute(Thread{w, thread, p.threads, team, runtime.Gosched}, &p.node[0])
		})
	}
	running.Wait()
	return out
}

func TestOneTeamServesNodesOfAnyShapeAtOnce(t *testing.T) {
	r, w := rand.New(rand.NewPCG(4, 4)), newWorkspace(t)
	attention, delta := chosenAttention(t, 64, 64), chosen(t, deltaForm{64})
	var team Team
	defer team.Free()
	for _, threads := range []int{2, 16, 3, 1, 7} {
		s := attentionShape{tokens: 1, positions: splitFrom + r.IntN(300), kvHeads: 1 + r.IntN(3), keyCols: 64, valueCols: 64, threads: threads, sinks: threads%2 == 0}
		s.heads = s.kvHeads * (1 + r.IntN(mostHeads+3))
		for _, c := range []struct {
			Operation
			*nodeTrial
		}{
			{attention, newAttentionProblem(r, s)},
			{delta, newDeltaProblem(r, 64, 1, 5, 1, threads)},
			{delta, newDeltaProblem(r, 64, 1, 5, 3, threads)},
		} {
			if want := c.byGGML(w); !slices.EqualFunc(c.atOnce(c.Operation, &team), want, sameBits) {
				t.Errorf("%v of %v on %d threads", c.Operation, c.node[0].NE, threads)
			}
			c.close()
		}
	}
}
