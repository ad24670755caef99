package route

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/bigmoe/bigmoe/internal/expertcache"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
	"github.com/bigmoe/bigmoe/internal/moe/graph"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

func TestABatchsPartsAreMergedBestRankFirst(t *testing.T) {
	cache, err := expertcache.New([]expertcache.Bank{{Experts: 8, Size: 4096}}, nil, expertcache.Config{Align: 4096})
	if err != nil {
		t.Fatal(err)
	}
	defer cache.Close()
	pairs := func(ids ...int32) *llama.Tensor {
		return new(llama.Matrix(llama.I32, unsafe.Pointer(&ids[0]), 2, len(ids)/2, 8))
	}
	later := graph.Layer{IDs: pairs(make([]int32, 6)...), Banks: []int{0}, Experts: 8}
	a := lookahead{graph: &graph.Graph{Layers: []graph.Layer{{}, later}}, cache: cache}
	a.collect([]task{{1, 0, 2, pairs(3, 7, 3, 1)}, {1, 2, 3, pairs(7, 5)}}, &lossy{})
	if want := []guess{{1, 3, 1, 0, false}, {1, 7, 1, 0, false}, {1, 1, 1, 1, false}, {1, 5, 1, 1, false}}; !slices.Equal(a.guesses, want) {
		t.Errorf("guessed %v, want %v", a.guesses, want)
	}
}
