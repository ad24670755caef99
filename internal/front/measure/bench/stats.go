package bench

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
)

const resamples = 10_000

// An Estimate is a figure from N runs, with its 95% bootstrap interval. With no run it is unmeasured.
type Estimate struct {
	Value, Low, High float64
	N                int
}

// Median estimates the median. The same values give the same interval.
func Median(values []float64) Estimate {
	return bootstrap(len(values), func(pick picker) float64 { return median(pick(values)) })
}

// Ratio estimates the median of a over that of b, which is unmeasured if b has a zero.
func Ratio(a, b []float64) Estimate {
	if slices.Contains(b, 0) {
		return Estimate{}
	}
	return bootstrap(min(len(a), len(b)), func(pick picker) float64 { return median(pick(a)) / median(pick(b)) })
}

// A picker returns a new sample in place of the given one.
type picker func([]float64) []float64

func bootstrap(n int, statistic func(picker) float64) Estimate {
	if n == 0 {
		return Estimate{}
	}
	rng := rand.New(rand.NewPCG(1, 1))
	draws := make([]float64, resamples)
	for i := range draws {
		draws[i] = statistic(func(values []float64) []float64 {
			sample := make([]float64, len(values))
			for j := range sample {
				sample[j] = values[rng.IntN(len(values))]
			}
			return sample
		})
	}
	slices.Sort(draws)
	const tail = resamples / 40
	return Estimate{Value: statistic(slices.Clone), Low: draws[tail], High: draws[resamples-1-tail], N: n}
}

// median sorts its argument.
func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// String gives the value and its interval. One run has no interval.
func (e Estimate) String() string {
	switch e.N {
	case 0:
		return "not measured"
	case 1:
		return digits(e.Value)
	}
	return digits(e.Value) + " (" + digits(e.Low) + " to " + digits(e.High) + ")"
}

// digits writes three significant digits, or all of a larger whole number.
func digits(x float64) string {
	if x == 0 {
		return "0"
	}
	return strconv.FormatFloat(x, 'f', max(0, 2-int(math.Floor(math.Log10(math.Abs(x))))), 64)
}
