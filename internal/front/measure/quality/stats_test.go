package quality

import (
	"math"
	"math/rand/v2"
	"testing"
)

// Drawing single values would cover the true mean of these series about half the time.
func TestIntervalCoversTheMeanOfACorrelatedSeries(t *testing.T) {
	random, covered := rand.New(rand.NewPCG(3, 4)), 0
	for range 200 {
		series, value := make([]float64, DefaultTokens), 0.0
		for i := range series {
			value = 0.75*value + random.NormFloat64()
			series[i] = value
		}
		if e := mean(series); e.Low <= 0 && e.High >= 0 {
			covered++
		}
	}
	if covered < 172 || covered > 198 {
		t.Errorf("%d of 200 intervals cover the mean", covered)
	}
}

func TestKnownValues(t *testing.T) {
	near(t, "Wilson's low end for 5 of 10", share(5, 10).Low, 0.2366, 1e-4)
	near(t, "Wilson's high end for 0 of 10", share(0, 10).High, 0.2775, 1e-4)
	near(t, "the sign test for 1 and 9", signTest(1, 9), 22.0/1024, 1e-12)
	near(t, "the sign test for nothing", signTest(0, 0), 1, 0)
	masked := float32(math.Inf(-1))
	near(t, "KL of (1/2, 1/2) from (1/4, 3/4)", divergence([]float32{900, 900, masked}, []float32{0, float32(math.Log(3)), masked}), math.Log(4.0/3)/2, 1e-7)
}
