package engine

import (
	"testing"

	"github.com/bigmoe/bigmoe/internal/base"
)

func TestRecommendedSampling(t *testing.T) {
	defaults := base.Sampling{Temperature: 0.8, TopK: 40, TopP: 0.95, MinP: 0.05, RepeatPenalty: 1, PenaltyWindow: 64}
	want := defaults
	want.Temperature, want.TopK = 0.6, 20
	if got := recommendedSampling(map[string]any{"general.sampling.temp": 0.6, "general.sampling.top_k": int64(20)}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := recommendedSampling(map[string]any{"general.sampling.top_p": 7.0}); got != defaults {
		t.Errorf("an impossible recommendation gave %+v", got)
	}
}
