package route

import "testing"

// run feeds a tuner tokens that wait that share of their time, and whose guesses at each depth are right that often in ten.
func run(t *tuner, tokens int, waited float64, rightInTen ...int) (guessed int) {
	for range tokens {
		for depth := 1; depth <= t.depth && rightInTen != nil; depth++ {
			for i := range 10 {
				t.score(depth, 0, i < rightInTen[depth-1])
			}
		}
		guessed += min(1, t.depth)
		t.adapt(waited)
	}
	return guessed
}

func TestTuner(t *testing.T) {
	fresh := func() *tuner { return &tuner{depth: 1} }
	if tn := fresh(); run(tn, 50, 0.3, 9, 9, 9) != 50 || tn.depth != maxDepth || tn.window() != 2 {
		t.Errorf("good guesses and a busy disk: depth %d, window %d", tn.depth, tn.window())
	}
	if tn := fresh(); run(tn, 50, 0.3, 9, 3, 3) != 50 || tn.depth != 1 {
		t.Errorf("only near guesses are good: depth %d", tn.depth)
	}
	if tn := fresh(); run(tn, 50, 0.01, 9, 9, 9) != 50 || tn.depth != 1 {
		t.Errorf("the disk keeps up: depth %d", tn.depth)
	}
	if tn := fresh(); run(tn, 50, 0) > 10 || tn.depth != 0 {
		t.Errorf("all is cached: depth %d", tn.depth)
	}
	tn := fresh()
	if guessed := run(tn, 100, 0.3, 2, 2, 2); guessed > 15 {
		t.Errorf("poor guesses went on for %d tokens of 100", guessed)
	}
	if run(tn, 200, 0.3, 10, 2, 2); tn.depth != 1 {
		t.Error("it did not come back when the guesses improved")
	}
	idle, saturated := fresh(), fresh()
	run(idle, 50, 0.02, 7, 7, 7)
	if run(saturated, 50, 0.9, 7, 7, 7); !idle.worthReading(1, 0) || saturated.worthReading(1, 0) {
		t.Error("a middling guess is worth an idle disk, and not a saturated one")
	}
}
