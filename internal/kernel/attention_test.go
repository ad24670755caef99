package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/llama"
)

// headWidths are of keys and of values.
func headWidths() [][2]int {
	if testing.Short() { // for an emulator
		return [][2]int{{128, 192}}
	}
	return [][2]int{{64, 64}, {128, 128}, {192, 128}, {256, 192}, {256, 256}, {512, 512}, {576, 512}}
}

// chosen returns the operation that has the bits of the loaded variant of ggml.
func chosen(t testing.TB, f form) Operation {
	t.Helper()
	if len(f.candidates()) == 0 {
		t.Skip("no such kernel for this CPU")
	}
	o := prove(f, f.candidates())
	if o == nil {
		t.Fatalf("no kernel has the bits of ggml's %s variant for %#v", llama.CPUVariant(), f)
	}
	return o
}

func chosenAttention(t testing.TB, keyCols, valueCols int) *Attention {
	return chosen(t, tokenForm{keyCols, valueCols}).(*Attention)
}

// makeCausal lets the tokens, which are the last positions, see a window of those up to their own.
func makeCausal(p *nodeTrial, window int) {
	mask := &p.node[4]
	positions, tokens := int(mask.NE[0]), int(mask.NE[1])
	for all, i := elements[uint16](mask), 0; i < len(all); i++ {
		back := positions - tokens + i/positions - i%positions
		if all[i] = 0; back < 0 || back >= window {
			all[i] = masked
		}
	}
}

func TestAttentionPassesItsTrials(t *testing.T) {
	chosen(t, tokenForm{64, 64})
	chosen(t, promptForm{64, 64})
}

func TestAttentionHasGGMLsBits(t *testing.T) {
	changes := map[string]func(r *rand.Rand, q []float32, v, mask []uint16){
		"as drawn": func(*rand.Rand, []float32, []uint16, []uint16) {},
		"short context": func(r *rand.Rand, _ []float32, _, mask []uint16) {
			for i := r.IntN(len(mask)); i < len(mask); i++ {
				mask[i] = masked
			}
		},
		"forgotten start": func(r *rand.Rand, _ []float32, _, mask []uint16) {
			for i := range r.IntN(len(mask) + 1) {
				mask[i] = masked
			}
		},
		"causal":         func(*rand.Rand, []float32, []uint16, []uint16) {},
		"sliding window": func(*rand.Rand, []float32, []uint16, []uint16) {},
		"nothing masked": func(_ *rand.Rand, _ []float32, _, mask []uint16) { clear(mask) },
		"equal scores":   func(_ *rand.Rand, q []float32, _, _ []uint16) { clear(q) },
		"weights that underflow": func(_ *rand.Rand, q []float32, _, _ []uint16) {
			for i := range q {
				q[i] *= 100
			}
		},
		"denormal values": func(_ *rand.Rand, _ []float32, v, _ []uint16) {
			for i := range v {
				v[i] &= 0x8003
			}
		},
		"sums that overflow": func(_ *rand.Rand, _ []float32, v, _ []uint16) {
			for i := range v {
				v[i] = v[i]&0x83ff | 0x7800
			}
		},
	}
	w := NewWorkspace()
	defer w.Close()
	for _, cols := range headWidths() {
		if len(tokenForm{}.candidates()) == 0 {
			t.Skip("no such kernel for this CPU")
		}
		for name, change := range changes {
			r := rand.New(rand.NewPCG(uint64(cols[0]), uint64(len(name))))
			for round := range 7 {
				s := attentionShape{tokens: 1, positions: 1 + r.IntN(1300), kvHeads: 1 + r.IntN(3), keyCols: cols[0], valueCols: cols[1], threads: []int{1, 2, 3, 4, 5, 16}[r.IntN(6)], sinks: r.IntN(2) == 0}
				if s.heads = s.kvHeads * []int{1, 2, 5, 8, mostHeads + 3}[r.IntN(5)]; round%3 == 0 {
					s.tokens, s.positions = 2+r.IntN(6), 1+r.IntN(600)
				}
				if round == 6 || round == 1 && cols[0] <= 128 {
					s.tokens, s.positions, s.heads = tiledTokens+r.IntN(40), tilePositions*(1+r.IntN(4)), s.kvHeads*[]int{1, 2, 5, 8}[r.IntN(4)]
				}
				if testing.Short() {
					if round > 2 {
						break
					}
					s.kvHeads, s.heads = 1, min(s.heads, 3)
					if s.tokens >= tiledTokens {
						s.heads, s.positions = 1, 2*tilePositions
					} else if s.tokens > 1 {
						s.positions = 1 + s.positions/8
					}
				}
				p := newAttentionProblem(r, s)
				change(r, elements[float32](&p.node[1]), elements[uint16](&p.node[3]), elements[uint16](&p.node[4]))
				switch name {
				case "causal":
					makeCausal(p, s.positions)
				case "sliding window":
					makeCausal(p, 1+r.IntN(128))
				}
				if a, want := ForNode(&p.node[0]), p.byGGML(w); a == nil || !slices.EqualFunc(p.by(a, w), want, sameBits) {
					t.Errorf("%s, %s: %+v", a, name, s)
				}
				p.close()
			}
		}
	}
}

// Every 17th float that a weight's exponent can be.
func TestOurExponentialIsTheCLibrarys(t *testing.T) {
	g := group{Attention: chosenAttention(t, 64, 64), w: NewWorkspace(), attentionSpace: &guarded[attentionSpace](t, 1, 0)[0]}
	defer g.w.Close()
	if runtime.GOARCH != "amd64" {
		t.Skip("the C library's is used")
	}
	if g.nearestExp == nil && runtime.GOOS == "linux" {
		t.Fatal("it failed its trial")
	}
	want := guarded[float32](t, len(g.weights), 0)
	for next := math.Float32bits(-1e-9); next < math.Float32bits(-120); {
		for i := range want {
			want[i], next = math.Float32frombits(next), next+17
		}
		want[0], want[1] = 0, minusInfinity
		copy(g.weights[:], want)
		g.exp(g.weights[:])
		if g.w.GGML.Exp(want); !slices.EqualFunc(g.weights[:], want, sameBits) {
			t.Fatalf("they differ just above %g", math.Float32frombits(next))
		}
	}
}

func TestAttentionWithAVX2(t *testing.T) {
	if chosenAttention(t, 64, 64).name != "avx512" || llama.CPUVariant() == "built-in" {
		t.Skip("needs a CPU with more than AVX2")
	}
	rerun(t, "Test.*(HasGGMLsBits.*|ThatRoundsOtherwiseStepsAside)", "BIGMOE_CPU_VARIANT=haswell")
}

func TestAttentionThatRoundsOtherwiseStepsAside(t *testing.T) {
	right := chosenAttention(t, 64, 64)
	for name, change := range map[string]func(*Attention){
		"unrounded queries": func(a *Attention) {
			a.round = func(out []float32, in *float32) { copy(out, unsafe.Slice(in, len(out))) }
		},
		"sinks as the other compiler adds them": func(a *Attention) { a.fusesSinks = !a.fusesSinks },
		"no bias":                               func(a *Attention) { a.fromHalf = func(uint16) float32 { return 0 } },
		"totals merged without fusing": func(a *Attention) {
			a.blend = func(sums, others []float32, keep, add float32) {
				if len(sums) > 1 {
					right.blend(sums, others, keep, add)
				} else {
					sums[0] = float32(sums[0]*keep) + float32(others[0]*add)
				}
			}
		},
		"the other product fused": func(a *Attention) {
			a.blend = func(sums, others []float32, keep, add float32) {
				swapped := slices.Clone(others)
				right.blend(swapped, sums, add, keep)
				copy(sums, swapped)
			}
		},
		"totals as the other compiler scales them": func(a *Attention) {
			a.narrowHead = 0
			a.mix = func(sums, total, values *float32, weights []float32, cols int, ahead uintptr, stride int) {
				fused, unfused := *total, *total
				for _, weight := range weights {
					if math.Signbit(float64(weight)) {
						fused, unfused = float32(float64(fused)*float64(-weight)+1), float32(unfused*-weight)+1
					} else {
						fused, unfused = fused+weight, unfused+weight
					}
				}
				if right.mix(sums, total, values, weights, cols, ahead, stride); *total == fused {
					*total = unfused
				} else {
					*total = fused
				}
			}
		},
	} {
		wrong := *right
		change(&wrong)
		for _, cols := range headWidths() {
			if prove(tokenForm{cols[0], cols[1]}, []Operation{&wrong}) != nil {
				t.Errorf("%s: it passed the trial for heads of %v", name, cols)
			}
		}
	}
}

func TestPromptAttentionThatRoundsOtherwiseStepsAside(t *testing.T) {
	f := promptForm{64, 64}
	right := chosen(t, f).(*promptAttention)
	for name, change := range map[string]func(*promptAttention){
		"sinks as the other compiler adds them": func(a *promptAttention) { a.fusesSinks = !a.fusesSinks },
		"weights totalled in order": func(a *promptAttention) {
			a.weigh = func(total, scores, highest, keep *float32) {
				before := slices.Clone(unsafe.Slice(total, a.lanes))
				right.weigh(total, scores, highest, keep)
				for i := range before {
					sum := float64(before[i] * unsafe.Slice(keep, a.lanes)[i])
					for position := range tilePositions {
						sum += float64(unsafe.Slice(scores, tilePositions*a.lanes)[position*a.lanes+i])
					}
					unsafe.Slice(total, a.lanes)[i] = float32(sum)
				}
			}
		},
	} {
		wrong := *right
		wrong.Attention = new(*right.Attention)
		if change(&wrong); prove(f, []Operation{&wrong, right}) != right {
			t.Errorf("%s: it passed the trial", name)
		}
	}
}

func TestOtherAttentionIsLeftToGGML(t *testing.T) {
	chosenAttention(t, 64, 64)
	for name, change := range map[string]func(node []llama.Tensor){
		"":                    func([]llama.Tensor) {},
		"part of a tile":      func(node []llama.Tensor) { node[1].NE[1] = tiledTokens },
		"several sequences":   func(node []llama.Tensor) { node[1].NE[3] = 2 },
		"quantised keys":      func(node []llama.Tensor) { node[2].Type = llama.Q8_0 },
		"odd keys":            func(node []llama.Tensor) { node[2].NE[0] = 80 },
		"odd values":          func(node []llama.Tensor) { node[3].NE[0] = 32 },
		"no mask":             func(node []llama.Tensor) { node[0].Src[3] = nil },
		"a mask for one head": func(node []llama.Tensor) { node[4].NE[2] = 2 },
	} {
		p := newAttentionProblem(rand.New(rand.NewPCG(1, 1)), attentionShape{tokens: 1, positions: 8, heads: 2, kvHeads: 1, keyCols: 64, valueCols: 64})
		if change(p.node); (ForNode(&p.node[0]) != nil) != (name == "") {
			t.Errorf("%q: got %v", name, ForNode(&p.node[0]))
		}
		p.close()
	}
}

// benchmarkOperation runs the nodes of some layers on every core, in turn with ggml.
func benchmarkOperation(b *testing.B, layers int, create func(r *rand.Rand, threads int) *nodeTrial) {
	threads, graph := runtime.GOMAXPROCS(0), guarded[llama.Tensor](b, layers, 0)
	spaces := make([]*Workspace, threads)
	for i := range spaces {
		spaces[i] = NewWorkspace()
		defer spaces[i].Close()
	}
	teams := make([]*Team, layers) // one each, as no barrier parts the layers
	for i := range graph {
		p := create(rand.New(rand.NewPCG(1, 1)), threads)
		defer p.close()
		graph[i], teams[i] = p.node[0], &p.team
	}
	o := ForNode(&graph[0])
	ours := func() {
		var running sync.WaitGroup
		for thread, w := range spaces {
			running.Go(func() {
				for i := range graph {
					o.Compute(Thread{w, thread, threads, teams[i], func() {}}, &graph[i])
				}
			})
		}
		running.Wait()
	}
	seconds := medians(b.N, ours, func() {
		for some := range slices.Chunk(graph, llama.MaxWorkerNodes) {
			spaces[0].GGML.RunOn(threads, some)
		}
	})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(seconds[0]/float64(layers)*1e6, "µs/layer")
	b.ReportMetric(seconds[1]/seconds[0], "x-ggml")
}

// BenchmarkAttention takes one token through the layers of a context that no processor's cache holds, and a batch through one.
func BenchmarkAttention(b *testing.B) {
	for _, s := range []attentionShape{
		{heads: 32, kvHeads: 4, keyCols: 128, valueCols: 128},
		{heads: 64, kvHeads: 8, keyCols: 64, valueCols: 64, sinks: true},
		{heads: 16, kvHeads: 2, keyCols: 256, valueCols: 256},
		{heads: 16, kvHeads: 16, keyCols: 128, valueCols: 128},
	} {
		for _, size := range [][2]int{{1, 256}, {1, 4096}, {512, 512}, {512, 4096}} {
			s.tokens, s.positions = size[0], size[1]
			b.Run(fmt.Sprintf("heads=%d:%dx%d/tokens=%d/positions=%d", s.heads, s.kvHeads, s.keyCols, s.tokens, s.positions), func(b *testing.B) {
				chosenAttention(b, s.keyCols, s.valueCols)
				benchmarkOperation(b, max(1, (128<<20)/(4*s.keyCols*s.kvHeads*s.positions*s.tokens)), func(r *rand.Rand, threads int) *nodeTrial {
					s.threads = threads
					p := newAttentionProblem(r, s)
					makeCausal(p, s.positions)
					return p
				})
			})
		}
	}
}

func BenchmarkChooseAttention(b *testing.B) {
	for b.Loop() {
		chosen(b, tokenForm{128, 128})
		chosen(b, promptForm{128, 128})
	}
}
