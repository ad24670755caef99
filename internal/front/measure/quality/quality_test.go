package quality

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/prompt"
	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/engine/plan"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/gguf/synth/synthtest"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func near(t *testing.T, what string, got, want, slack float64) {
	t.Helper()
	if !(math.Abs(got-want) <= slack) {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}

func silent(string, int, int) {}

// small returns a model, and options whose cache holds a third of its experts.
func small(t *testing.T, lossy bigmoe.Lossy) (string, bigmoe.Options) {
	weights := synthtest.Model(t, synth.Spec{Layers: 2})
	whole, err := bigmoe.PlanFor(t.Context(), weights, bigmoe.Options{})
	must(t, err)
	return weights, bigmoe.Options{Threads: 1, Cache: whole.Cache / 3, Lossy: lossy}
}

func noted(r *Report, words string) bool {
	return slices.ContainsFunc(r.Notes, func(note string) bool { return strings.Contains(note, words) })
}

// stockChances returns stock llama.cpp's probabilities after each of the sample's first n tokens, and the tokens that follow.
func stockChances(t *testing.T, path string, used, n int) (chances [][]float64, next []int32) {
	var p prompt.Prompt
	e, err := engine.Open(t.Context(), path, engine.Config{
		Request: plan.Request{Stock: true, Threads: 1, Context: n + 1}, Lossy: base.Lossy{ExpertsUsed: used},
		Outlined: func(o engine.Outline, _ *plan.Request) (err error) {
			p, err = prompt.NewBuilder(o.Path, o.Vocab, "", base.GoTemplate{}).Text(t.Context(), Sample, len(Sample)+1)
			return err
		},
	})
	must(t, err)
	defer e.Close()
	for _, token := range p.Tokens[:n] {
		_, err := e.Next(t.Context(), token)
		must(t, err)
		var row []float64
		sum := 0.0
		for _, logit := range e.Logits(-1) {
			row, sum = append(row, math.Exp(float64(logit))), sum+math.Exp(float64(logit))
		}
		for i := range row {
			row[i] /= sum
		}
		chances = append(chances, row)
	}
	return chances, p.Tokens[1 : n+1]
}

func TestFiguresAreThoseOfStockLlama(t *testing.T) {
	const n = 48
	path, options := small(t, bigmoe.Lossy{ExpertsUsed: 1})
	r, err := Text(t.Context(), path, options, Sample, n, silent)
	must(t, err)
	p, next := stockChances(t, path, 0, n)
	q, _ := stockChances(t, path, 1, n)
	lossless, lossy, kl, agreement := 1.0, 1.0, 0.0, 0.0
	for i, token := range next {
		lossless, lossy = lossless*math.Pow(p[i][token], -1.0/n), lossy*math.Pow(q[i][token], -1.0/n)
		for j := range p[i] {
			kl += p[i][j] * math.Log(p[i][j]/q[i][j]) / n
		}
		if slices.Index(p[i], slices.Max(p[i])) == slices.Index(q[i], slices.Max(q[i])) {
			agreement += 1.0 / n
		}
	}
	if kl == 0 || r.Tokens != n {
		t.Fatalf("KL %g over %d tokens", kl, r.Tokens)
	}
	near(t, "lossless perplexity", r.Lossless.Perplexity.Value, lossless, lossless*1e-9)
	near(t, "lossy perplexity", r.Lossy.Perplexity.Value, lossy, lossy*1e-9)
	near(t, "their ratio", r.Divergence.PerplexityRatio.Value, lossy/lossless, 1e-9)
	near(t, "KL", r.Divergence.KL.Value, kl, kl*1e-6)
	near(t, "agreement", r.Divergence.Agreement.Value, agreement, 1e-9)
}

func TestRoutingByTheCacheIsScoredAndRepeats(t *testing.T) {
	temp := t.TempDir()
	for _, lossy := range []bigmoe.Lossy{{DropCold: 1}, {CacheAware: 0.6}} {
		path, options := small(t, lossy)
		t.Setenv("TMPDIR", temp)
		options.Context, options.NoLookahead = 256, true // so that the text takes two contexts
		a, err := Text(t.Context(), path, options, Sample, 300, silent)
		must(t, err)
		b, err := Text(t.Context(), path, options, Sample, 300, silent)
		must(t, err)
		if a.Divergence.KL.Low <= 0 || *a.Divergence != *b.Divergence || a.BytesSaved.Value <= 0 || a.Lossy.CacheBytes != a.Lossless.CacheBytes || noted(a, "every expert") {
			t.Errorf("first\n%s\nthen\n%s", a, b)
		}
		_, err = json.Marshal(a)
		must(t, err)
	}
	if left, _ := filepath.Glob(filepath.Join(temp, "bigmoe-*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAQuantisedContextIsPriced(t *testing.T) {
	var finer *Report
	for _, name := range []string{"q8_0", "q4_0"} {
		path, options := small(t, bigmoe.Lossy{CacheTypeK: name, CacheTypeV: name})
		r, err := Text(t.Context(), path, options, Sample, 64, silent)
		must(t, err)
		if r.Divergence.KL.Value <= 0 || r.Lossy.ContextBytes >= r.Lossless.ContextBytes || r.Lossy.CacheBytes != r.Lossless.CacheBytes {
			t.Errorf("%s: %s", name, r)
		}
		if finer != nil && (r.Divergence.KL.Value <= finer.Divergence.KL.Value || *r.Lossless.Perplexity != *finer.Lossless.Perplexity) {
			t.Errorf("%s\nand then\n%s", finer, r)
		}
		finer = r
	}
}

func TestSaysWhenThereIsLittleToCompare(t *testing.T) {
	for _, lossy := range []bigmoe.Lossy{{}, {ExpertsUsed: 4}, {DropInPrefill: true}} {
		path, options := small(t, lossy)
		r, err := Text(t.Context(), path, options, Sample, MinTokens, silent)
		must(t, err)
		if !noted(r, "no lossy option") || r.Lossy != nil || r.Divergence != nil || strings.Contains(r.String(), "Lossy") {
			t.Errorf("%+v: %s%v", lossy, r, r.Notes)
		}
	}
	path, options := small(t, bigmoe.Lossy{CacheAware: 0.15})
	options.Cache = 0
	r, err := Text(t.Context(), path, options, Sample, MinTokens, silent)
	if must(t, err); !noted(r, "holds every expert") {
		t.Errorf("notes: %v", r.Notes)
	}
}

func TestTextRefusals(t *testing.T) {
	path, options := small(t, bigmoe.Lossy{CacheAware: 0.15})
	refused := func(words, text string, limit int) {
		t.Helper()
		if _, err := Text(t.Context(), path, options, text, limit, silent); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	refused("too short", "", 100)
	refused("too short", "Hello.", 100)
	refused("must be between", Sample, MinTokens-1)
	refused("must be between", Sample, MaxTokens+1)
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := Text(ctx, path, options, Sample, 100, func(string, int, int) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
	options.NoStream = true
	refused("streaming", Sample, 100)
}

func TestGSM8KRunsEveryProblemTwice(t *testing.T) {
	problems, err := ParseProblems(`{"question": "2+2?", "answer": "#### 4"}` + "\r\n\r\n" + `{"question": "999+1?", "answer": "So\n#### 1,000"}`)
	must(t, err)
	path, options := small(t, bigmoe.Lossy{DropCold: 1})
	r, err := GSM8K(t.Context(), path, options, problems, 6, silent)
	must(t, err)
	for _, run := range []*Run{r.Lossless, r.Lossy} {
		if g := run.Grades; len(g.Replies) != 2 || g.Replies[1].Expected != "1000" || g.CutShort != 2 || g.Correct != 0 || !run.ReadPerToken.Known {
			t.Errorf("%+v", g)
		}
	}
	if !noted(r, "--reply-tokens") || !strings.Contains(r.String(), "0 lost, 0 gained") {
		t.Errorf("%s%v", r, r.Notes)
	}
	if _, err := GSM8K(t.Context(), path, options, problems, 9000, silent); err == nil || !strings.HasSuffix(err.Error(), "holds 8192: lower --reply-tokens") {
		t.Errorf("a reply longer than the context: %v", err)
	}
}

func TestReferenceSolutionsGradeAsCorrect(t *testing.T) {
	// In GSM8K's style: sums in angle brackets, money, thousands and a negative answer.
	data := `{"question":"Eggs?","answer":"She has 3*12=<<3*12=36>>36 eggs.\nShe keeps 36-9=<<36-9=27>>27.\n#### 27"}
{"question":"Rent?","answer":"A year costs $1,250*12=$<<1250*12=15000>>15,000.\n#### 15,000"}
{"question":"Cold?","answer":"It falls by 2.5*4=<<2.5*4=10>>10 degrees, to 3-10=<<3-10=-7>>-7.\n#### -7"}
`
	if dir := os.Getenv("BIGMOE_TEST_DATA"); dir != "" {
		more, err := os.ReadFile(filepath.Join(dir, "gsm8k-test-100.jsonl"))
		must(t, err)
		data += string(more)
	}
	problems, err := ParseProblems(data)
	must(t, err)
	var g Grades
	lines := slices.Collect(strings.Lines(data))
	for i, line := range lines {
		var solution struct{ Answer string }
		must(t, json.Unmarshal([]byte(line), &solution))
		g.add(problems[i], ended(solution.Answer))
	}
	if g.Correct != len(lines) {
		t.Errorf("%d of %d", g.Correct, len(lines))
	}
}
