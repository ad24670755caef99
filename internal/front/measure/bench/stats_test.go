package bench

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEstimates(t *testing.T) {
	for _, c := range []struct {
		got  Estimate
		want string
	}{
		{Median(nil), "not measured"},
		{Median([]float64{0.012345}), "0.0123"},
		{Median([]float64{12345.6}), "12346"},
		{Median([]float64{4, 0}), "2.00 (0 to 4.00)"},
		{Median([]float64{9, 1, 2}), "2.00 (1.00 to 9.00)"},
		{Median([]float64{5, 5, 5, 5, 1000, 5, 5, 5, 5}), "5.00 (5.00 to 5.00)"},
		{Ratio([]float64{8, 6, 12}, []float64{2, 2, 2}), "4.00 (3.00 to 6.00)"},
		{Ratio([]float64{8, 8, 8}, []float64{1, 2, 4}), "4.00 (2.00 to 8.00)"},
		{Ratio([]float64{8, 6, 12}, []float64{2}), "4.00"}, // the spread of one side is unknown
		{Ratio([]float64{1}, nil), "not measured"},
		{Ratio([]float64{1}, []float64{0}), "not measured"},
	} {
		if c.got.String() != c.want {
			t.Errorf("got %v, want %s", c.got, c.want)
		}
	}
}

func TestIntervalsRepeatAndCover(t *testing.T) {
	const trials = 60
	rng, covered := rand.New(rand.NewPCG(3, 4)), 0
	for range trials {
		values := make([]float64, 15)
		for i := range values {
			values[i] = 10 + rng.NormFloat64()
		}
		before := slices.Clone(values)
		e := Median(values)
		if again := Median(values); again != e || !slices.Equal(values, before) {
			t.Fatalf("%v became %v, or the values were reordered", e, again)
		}
		if e.Low == slices.Min(values) || e.High == slices.Max(values) {
			t.Fatalf("%v reaches an end of %v", e, values)
		}
		if e.Low <= 10 && 10 <= e.High {
			covered++
		}
	}
	if covered < trials*85/100 {
		t.Errorf("only %d of %d intervals hold the true median", covered, trials)
	}
}
