package record

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/expertcache"
)

const preamble = routeVersion + `
# model=m.gguf arch=a n_layer=3 n_expert=8 n_expert_used=2
# layer=0 expert_bytes=0 dense_bytes=9
# layer=1 expert_bytes=100 dense_bytes=9
# layer=2 expert_bytes=300 dense_bytes=9
` + routeColumns + "\n"

// Two prompt tokens, of which the last layer sees one, and a generated token that drops an expert.
const example = preamble + `0,0,-1,1,0,5,0.6,0,100,0
0,0,-1,1,1,2,0.4,0,100,0
0,0,-1,1,0,5,nan,0,0,0
0,0,-1,1,1,3,nan,0,100,0
0,0,-1,2,0,1,0.6,0,300,0
0,0,-1,2,1,0,0.4,0,300,0
0,1,2,1,0,5,0.9,1,0,0
0,1,2,1,1,7,0.1,0,0,1
0,1,2,2,0,4,0.6,0,300,0
0,1,2,2,1,1,0.4,1,0,0
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, text string) *Routes {
	t.Helper()
	r, err := ReadRoutes(strings.NewReader(text))
	must(t, err)
	return r
}

func TestReadsBatchesAndWeighsUses(t *testing.T) {
	r, old := read(t, example), expertcache.Weight(1)
	if want := []visit{{3, 2, false}, {5, 0, false}, {6, 1, true}, {8, 0, true}}; !slices.Equal(r.visits, want) {
		t.Errorf("visits %v, want %v", r.visits, want)
	}
	if want := []expertcache.Demand{{Key: 5, Weight: old + 1}, {Key: 2, Weight: old}, {Key: 3, Weight: 1}, {Key: 9, Weight: 1}}; !slices.Equal(r.demands[:4], want) {
		t.Errorf("demands %v, want %v", r.demands[:4], want)
	}
	row, err := r.Replay(size.MiB)
	if want := (Outcome{4.0 / 7, 300}); err != nil || row != (Row{size.MiB, want, want, want}) {
		t.Errorf("%+v, %v", row, err)
	}
}

func TestReadsAsEditorsSave(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(example)
	must(t, err)
	padded := strings.NewReplacer("v1\n", "v1,,,\n", "=9\n", "=9,,,\n", "=2\n", "=2,,,\n").Replace(example) + ",,,\n\n"
	for _, text := range []string{"\ufeff" + strings.ReplaceAll(example, "\n", "\r\n"), wide, padded, strings.TrimSpace(example)} {
		if !reflect.DeepEqual(read(t, text), read(t, example)) {
			t.Errorf("%q reads differently", text)
		}
	}
}

func TestRefusals(t *testing.T) {
	swap := func(from, to string) string { return strings.Replace(example, from, to, 1) }
	for text, words := range map[string]string{
		"":                                    "no generated token",
		preamble:                              "no generated token",
		ioVersion:                             "begins with",
		swap("v1", "v2"):                      "begins with",
		swap("n_expert=8", "n_expert=99999"):  "n_expert must be",
		swap("n_expert=8", ""):                "no experts",
		swap("=300", "=-1"):                   "expert_bytes must be",
		swap("# layer=2", "# layer=1"):        "twice",
		swap("turn,phase", "phase,turn"):      "columns",
		example + "0,1,3,1,0":                 "line 17: 5 cells",
		example + "0,1,3,1,0,8,1,0,0,0":       "expert must be",
		example + "0,1,3,0,0,1,1,0,0,0":       "layer 0 no experts",
		example + example:                     "one trace at a time",
		example + strings.Repeat("1", 70_000): "too long",
	} {
		if _, err := ReadRoutes(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(example, uint16(500))
	f.Add(strings.NewReplacer(",dropped", "", ",0\n", "\n", ",1\n", "\n").Replace(example), uint16(0))
	f.Fuzz(func(t *testing.T, text string, bytes uint16) {
		r, err := ReadRoutes(strings.NewReader(text))
		if err != nil {
			return
		}
		row, err := r.Replay(int64(bytes))
		must(t, err)
		for _, o := range []Outcome{row.BigMoe, row.LRU, row.Optimal} {
			if sane := o.HitRate >= 0 && o.HitRate <= 1 && o.ReadPerToken >= 0; !sane {
				t.Errorf("%+v", row)
			}
		}
	})
}

// The textbook string of page references, on which three frames fault 12 times under LRU and 9 times at best.
func TestTextbookFaults(t *testing.T) {
	text := routeVersion + "\n# n_expert=8 n_expert_used=1\n# layer=0 expert_bytes=1\n" + routeColumns + "\n"
	for step, expert := range "70120304230321201701" {
		text += fmt.Sprintf("0,1,%d,0,0,%c,1,0,0,0\n", step, expert)
	}
	r := read(t, text)
	three, err := r.Replay(3)
	must(t, err)
	// Ours may use an expert without keeping it, which saves one fault more.
	if lru, best := three.LRU.ReadPerToken*20, three.Optimal.ReadPerToken*20; r.DecodedTokens != 20 || lru != 12 || best != 8 {
		t.Errorf("%d tokens: %g and %g faults", r.DecodedTokens, lru, best)
	}
}

// A model's shape: each token visits every layer, and some experts are favourites.
func skewedTrace() string {
	const layers, experts, used = 8, 32, 4
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n# n_expert=%d n_expert_used=%d\n", routeVersion, experts, used)
	for layer := range layers {
		fmt.Fprintf(&b, "# layer=%d expert_bytes=%d\n", layer, size.MiB)
	}
	b.WriteString(routeColumns + "\n")
	random := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.2, 2, experts-1)
	for step := range 200 {
		for layer := range layers {
			for chosen := []uint64{}; len(chosen) < used; {
				if expert := random.Uint64(); !slices.Contains(chosen, expert) {
					fmt.Fprintf(&b, "0,1,%d,%d,%d,%d,0.25,0,0,0\n", step, layer, len(chosen), expert)
					chosen = append(chosen, expert)
				}
			}
		}
	}
	return b.String()
}

func TestOurEvictionIsBetweenLRUAndTheOptimum(t *testing.T) {
	skewed := read(t, skewedTrace())
	for _, mib := range []int64{24, 64, 128} {
		row, err := skewed.Replay(mib * size.MiB)
		if own := row.BigMoe.HitRate; err != nil || own <= row.LRU.HitRate || own >= row.Optimal.HitRate {
			t.Errorf("at %d MiB: %+v, %v", mib, row, err)
		}
	}
	dir := os.Getenv("BIGMOE_TEST_DATA") // may hold traces of real models
	if dir == "" {
		return
	}
	// Hit rates of LRU and of the optimum from an independent simulator, by MiB of cache.
	for name, want := range map[string]map[int64][2]float64{
		"qwen":   {500: {0, 46}, 2000: {57, 80}, 4000: {81, 93}},
		"gemma":  {500: {0, 49}, 2000: {62, 81}, 4000: {82, 93}},
		"gptoss": {500: {0, 30}, 2000: {31, 61}, 4000: {52, 74}},
	} {
		data, err := os.ReadFile(filepath.Join(dir, "route-traces", name+".route.csv"))
		must(t, err)
		r := read(t, string(data))
		for mib, rates := range want {
			row, err := r.Replay(mib * size.MiB)
			must(t, err)
			own, lru, best := 100*row.BigMoe.HitRate, 100*row.LRU.HitRate, 100*row.Optimal.HitRate
			if math.Abs(lru-rates[0]) > 1.5 || math.Abs(best-rates[1]) > 1.5 || own <= lru || own >= best {
				t.Errorf("%s at %d MiB: ours %.1f, LRU %.1f, optimal %.1f; want %v", name, mib, own, lru, best, rates)
			}
		}
	}
}
