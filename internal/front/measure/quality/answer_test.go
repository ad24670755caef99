package quality

import (
	"math/big"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe"
)

var replies = map[string]string{
	"The answer is 18.":                                 "18",
	"The answer is: **$1,234.00** for 3 days.":          "1234",
	"So the answer is -$5.":                             "-5",
	"The answer is \u221210 degrees":                    "-10",
	"It is 16-3":                                        "3",
	"The answer is 9 * 2 = 18 dollars in 1 day.":        "18",
	"The answer is 18. Check: 18 / 2 = 9":               "18",
	"The answer is 12. No, wait: the answer is 14.":     "14",
	"**Final Answer:**\n\n70,000":                       "70000",
	"Answer: after 4 weeks she has €20.50.":             "41/2",
	`\[ \boxed{\$70{,}000} \] in 2 steps`:               "70000",
	`$\boxed{1\,200 \text{ m}^2}$`:                      "1200",
	`\boxed{\frac{3}{4}}`:                               "3/4",
	`\boxed{\text{18}}`:                                 "18",
	`\boxed{x = 7}`:                                     "7",
	"2 and 3\n#### 5\nDone in 1 step":                   "5",
	"#### 1. Add\n2 + 3 = 5":                            "5",
	"The answer is 60%":                                 "60",
	"The answer is .5":                                  "1/2",
	"The answer is 010":                                 "10",
	"The sizes are 1,2,3":                               "3",
	"The answer is below.\nShe pays 3 + 4 = 7 dollars.": "7",
	"The answer is 1/0":                                 "",
	"I cannot tell.":                                    "",
}

func TestFinalAnswer(t *testing.T) {
	for reply, want := range replies {
		got := ""
		if n := finalAnswer(reply); n != nil {
			got = n.RatString()
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", reply, got, want)
		}
	}
}

func FuzzFinalAnswer(f *testing.F) {
	for reply := range replies {
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		if n := finalAnswer(reply); n != nil {
			if again := finalAnswer("The answer is " + n.RatString() + "."); again == nil || again.Cmp(n) != 0 {
				t.Errorf("%q gives %v, which reads back as %v", reply, n, again)
			}
		}
	})
}

func ended(text string) bigmoe.Result {
	return bigmoe.Result{Finish: bigmoe.FinishEnd, Message: bigmoe.Message{Content: text}}
}

func TestGradesAndFlips(t *testing.T) {
	p, cut := Problem{answer: big.NewRat(18, 1)}, ended("9 * 2 = 18")
	cut.Finish = bigmoe.FinishMaxTokens
	var lossless, lossy Grades
	for _, pair := range [][2]bigmoe.Result{{ended("$18.00"), ended("180")}, {ended("18"), cut}, {ended(""), ended("18")}, {ended("18"), ended("18")}} {
		lossless.add(p, pair[0])
		lossy.add(p, pair[1])
	}
	if f := flips(&lossless, &lossy); lossless.Correct != 3 || lossy.Correct != 2 || lossy.CutShort != 1 || f.Lost != 2 || f.Gained != 1 {
		t.Errorf("%+v\n%+v\n%+v", lossless, lossy, f)
	}
}

func TestBadProblemsAreRefused(t *testing.T) {
	const good = `{"question": "q", "answer": "#### 1"}` + "\n"
	for text, words := range map[string]string{
		" \n":                     "no problems",
		good + "[]":               "line 2",
		`{"answer": "#### 1"}`:    "line 1",
		good + `{"question":"q"}`: "line 2",
		`{"question": "q", "answer": "3 #### three"}`: "line 1",
	} {
		if _, err := ParseProblems(text); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", text, err, words)
		}
	}
}
