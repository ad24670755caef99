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
var headWidths = [][2]int{{64, 64}, {128, 128}, {192, 128}, {256, 192}, {256, 256}, {512, 512}, {576, 512}}

// chosenAttention returns the kernel that has the bits of the loaded variant of ggml.
func chosenAttention(t testing.TB, keyCols, valueCols int) *Attention {
	t.Helper()
	if len(attentionCandidates()) == 0 {
		t.Skip("no attention kernel for this CPU")
	}
	a := chooseAttention(keyCols, valueCols, attentionCandidates())
	if a == nil {
		t.Fatalf("no attention kernel has the bits of ggml's %s variant for heads of %d and %d", llama.CPUVariant(), keyCols, valueCols)
	}
	return a
}

func elements[T any](t *llama.Tensor) []T {
	return unsafe.Slice((*T)(t.Data), int(t.Bytes())/int(unsafe.Sizeof(*new(T))))
}

func TestAttentionHasGGMLsBits(t *testing.T) {
	changes := map[string]func(r *rand.Rand, q []float32, v, mask []uint16){
		"as drawn": func(*rand.Rand, []float32, []uint16, []uint16) {},
		"short context": func(r *rand.Rand, _ []float32, _, mask []uint16) {
			for i := r.IntN(len(mask)); i < len(mask); i++ {
				mask[i] = masked
			}
		},
		"sliding window": func(r *rand.Rand, _ []float32, _, mask []uint16) {
			for i := range r.IntN(len(mask) + 1) {
				mask[i] = masked
			}
		},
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
	for _, cols := range headWidths {
		a := chosenAttention(t, cols[0], cols[1])
		for name, change := range changes {
			r := rand.New(rand.NewPCG(uint64(cols[0]), uint64(len(name))))
			for round := range 6 {
				s := attentionShape{tokens: 1, positions: 1 + r.IntN(1300), kvHeads: 1 + r.IntN(3), keyCols: cols[0], valueCols: cols[1], threads: 1 + r.IntN(5), sinks: r.IntN(2) == 0}
				if s.heads = s.kvHeads * []int{1, 2, 5, 8, mostHeads + 3}[r.IntN(5)]; round%3 == 0 {
					s.tokens, s.positions = 2+r.IntN(6), 1+r.IntN(600)
				}
				p := newAttentionProblem(r, s)
				change(r, elements[float32](&p.node[1]), elements[uint16](&p.node[3]), elements[uint16](&p.node[4]))
				if want := p.byGGML(w); !attends(&p.node[0]) || !slices.EqualFunc(p.by(a, w), want, sameBits) {
					t.Errorf("%s, %s: %+v", a, name, s)
				}
				p.close()
			}
		}
	}
}

func TestAttentionWithAVX2(t *testing.T) {
	if chosenAttention(t, 64, 64).name == "avx2" || llama.CPUVariant() == "built-in" {
		t.Skip("needs a CPU with more than AVX2")
	}
	rerun(t, "TestAttentionHasGGMLsBits|TestAttentionThatRoundsOtherwiseStepsAside", "BIGMOE_CPU_VARIANT=haswell")
}

func TestAttentionThatRoundsOtherwiseStepsAside(t *testing.T) {
	right := chosenAttention(t, 128, 128)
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
		"totals scaled without fusing": func(a *Attention) {
			a.mix = func(sums, total, values *float32, weights []float32, cols int) {
				right.mix(sums, new(*total), values, weights, cols)
				for _, weight := range weights {
					if math.Signbit(float64(weight)) {
						*total = float32(*total*-weight) + 1
					} else {
						*total += weight
					}
				}
			}
		},
	} {
		wrong := *right
		change(&wrong)
		for _, cols := range headWidths {
			if chooseAttention(cols[0], cols[1], []*Attention{&wrong, right}) != right {
				t.Errorf("%s: it passed the trial for heads of %v", name, cols)
			}
		}
	}
}

func TestOtherAttentionIsLeftToGGML(t *testing.T) {
	chosenAttention(t, 64, 64)
	for name, change := range map[string]func(node []llama.Tensor){
		"":                    func([]llama.Tensor) {},
		"tiled":               func(node []llama.Tensor) { node[1].NE[1] = tiledTokens },
		"several sequences":   func(node []llama.Tensor) { node[1].NE[3] = 2 },
		"quantised keys":      func(node []llama.Tensor) { node[2].Type = llama.Q8_0 },
		"odd keys":            func(node []llama.Tensor) { node[2].NE[0] = 80 },
		"odd values":          func(node []llama.Tensor) { node[3].NE[0] = 32 },
		"no mask":             func(node []llama.Tensor) { node[0].Src[3] = nil },
		"a mask for one head": func(node []llama.Tensor) { node[4].NE[2] = 2 },
	} {
		p := newAttentionProblem(rand.New(rand.NewPCG(1, 1)), attentionShape{tokens: 1, positions: 8, heads: 2, kvHeads: 1, keyCols: 64, valueCols: 64})
		if change(p.node); (ForAttention(&p.node[0]) != nil) != (name == "") {
			t.Errorf("%q: got %v", name, ForAttention(&p.node[0]))
		}
		p.close()
	}
}

// BenchmarkAttention takes one token through the layers of a context that no processor's cache holds, on every core.
func BenchmarkAttention(b *testing.B) {
	for _, s := range []attentionShape{
		{heads: 32, kvHeads: 4, keyCols: 128, valueCols: 128},
		{heads: 64, kvHeads: 8, keyCols: 64, valueCols: 64, sinks: true},
		{heads: 16, kvHeads: 2, keyCols: 256, valueCols: 256},
		{heads: 16, kvHeads: 16, keyCols: 128, valueCols: 128},
	} {
		for _, s.positions = range []int{256, 4096} {
			b.Run(fmt.Sprintf("heads=%d:%dx%d/positions=%d", s.heads, s.kvHeads, s.keyCols, s.positions), func(b *testing.B) {
				s.tokens, s.threads = 1, runtime.GOMAXPROCS(0)
				a, spaces := chosenAttention(b, s.keyCols, s.valueCols), make([]*Workspace, s.threads)
				for i := range spaces {
					spaces[i] = NewWorkspace()
					defer spaces[i].Close()
				}
				var layers []llama.Tensor
				for range (128 << 20) / (4 * s.keyCols * s.kvHeads * s.positions) {
					p := newAttentionProblem(rand.New(rand.NewPCG(1, 1)), s)
					defer p.close()
					clear(elements[uint16](&p.node[4]))
					layers = append(layers, p.node[0])
				}
				graph := guarded[llama.Tensor](b, len(layers), 0)
				copy(graph, layers)
				ours := func() {
					var threads sync.WaitGroup
					for thread, w := range spaces {
						threads.Go(func() {
							for i := range graph {
								a.Attend(w, &graph[i], thread, s.threads, func() {})
							}
						})
					}
					threads.Wait()
				}
				seconds := medians(b.N, ours, func() {
					for some := range slices.Chunk(graph, llama.MaxWorkerNodes) {
						spaces[0].GGML.RunOn(s.threads, some)
					}
				})
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(seconds[0]/float64(len(graph))*1e6, "µs/layer")
				b.ReportMetric(seconds[1]/seconds[0], "x-ggml")
			})
		}
	}
}

func BenchmarkChooseAttention(b *testing.B) {
	for b.Loop() {
		chosenAttention(b, 128, 128)
	}
}
