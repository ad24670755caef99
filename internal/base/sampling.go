package base

import "fmt"

// Sampling says how a token is chosen from the logits. The stages run in
// llama.cpp's order: penalties, top-k, top-p, min-p, temperature.
type Sampling struct {
	Temperature float64 // 0 always takes the likeliest token
	TopK        int     // 0 is off
	TopP        float64 // 0 and 1 are off
	MinP        float64 // 0 is off

	RepeatPenalty    float64 // 0 and 1 are off
	FrequencyPenalty float64
	PresencePenalty  float64
	PenaltyWindow    int // the number of recent tokens that penalties look at; 0 turns them off

	Seed *uint32 // nil draws one
}

// Check refuses values that mean nothing.
func (s Sampling) Check() error {
	for _, field := range []struct {
		name             string
		value, low, high float64
	}{
		{"temperature", s.Temperature, 0, 100}, {"top-k", float64(s.TopK), 0, 1 << 30}, {"top-p", s.TopP, 0, 1}, {"min-p", s.MinP, 0, 1},
		{"the repeat penalty", s.RepeatPenalty, 0, 100}, {"the penalty window", float64(s.PenaltyWindow), 0, 1 << 24},
		{"the frequency penalty", s.FrequencyPenalty, -100, 100}, {"the presence penalty", s.PresencePenalty, -100, 100},
	} {
		if within := field.value >= field.low && field.value <= field.high; !within { // NaN is not
			return fmt.Errorf("%s must be between %.0f and %.0f, not %g", field.name, field.low, field.high, field.value)
		}
	}
	return nil
}
