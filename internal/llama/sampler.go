package llama

import (
	"errors"
	"fmt"
	"math"

	"github.com/bigmoe/bigmoe/internal/offheap"
)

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

// A Sampler chooses the tokens of one answer.
type Sampler struct {
	stages     []uintptr
	grammar    uintptr
	banned     []Token
	candidates offheap.Buffer
}

// NewSampler returns a sampler that never chooses a banned token. It must be closed.
func (v *Vocab) NewSampler(s Sampling, banned []Token) *Sampler {
	var stages []uintptr
	if s.RepeatPenalty == 0 {
		s.RepeatPenalty = 1
	}
	stages = append(stages, c.samplerPenalties(int32(v.Size()), int32(s.PenaltyWindow), float32(max(s.RepeatPenalty, 1e-6)), float32(s.FrequencyPenalty), float32(s.PresencePenalty)))
	if s.Temperature == 0 {
		return &Sampler{stages: append(stages, c.samplerGreedy()), banned: banned}
	}
	if s.TopP == 0 {
		s.TopP = 1
	}
	seed := uint32(math.MaxUint32) // llama.cpp's word for a random one
	if s.Seed != nil {
		seed = *s.Seed % math.MaxUint32
	}
	stages = append(stages, c.samplerTopK(int32(min(s.TopK, v.Size()))), c.samplerTopP(float32(s.TopP), 1), c.samplerMinP(float32(s.MinP), 1),
		c.samplerTemp(float32(max(s.Temperature, 1e-6))), c.samplerDraw(seed))
	return &Sampler{stages: stages, banned: banned}
}

// Close frees the sampler.
func (s *Sampler) Close() {
	for _, stage := range s.stages {
		c.samplerFree(stage)
	}
	if s.grammar != 0 {
		c.samplerFree(s.grammar)
	}
	s.candidates.Free()
}

// SetGrammar compiles a GBNF grammar for Sample to keep to.
func (s *Sampler) SetGrammar(v *Vocab, gbnf string) (err error) {
	if s.grammar, err = explained(func() uintptr { return c.samplerGrammar(v.handle, gbnf, "root") }); err != nil {
		return fmt.Errorf("compile the grammar: %w", err)
	}
	return nil
}

// Remember counts a token towards the penalties.
func (s *Sampler) Remember(t Token) { c.samplerAccept(s.stages[0], t) }

// Sample chooses and remembers a token. With constrained it is the next of the grammar, if there is one.
func (s *Sampler) Sample(logits []float32, constrained bool) (Token, error) {
	constrained = constrained && s.grammar != 0
	t, err := s.choose(logits, false)
	// Running the grammar over the whole vocabulary is slow, and seldom changes the choice.
	if err == nil && constrained && !s.allowed(t) {
		t, err = s.choose(logits, true)
	}
	if err != nil {
		return 0, err
	}
	if constrained {
		c.samplerAccept(s.grammar, t)
	}
	s.Remember(t)
	return t, nil
}

var impossible = float32(math.Inf(-1))

func (s *Sampler) choose(logits []float32, underGrammar bool) (Token, error) {
	list := offheap.Slice[tokenData](&s.candidates, len(logits))
	for i, logit := range logits {
		if logit != logit || logit > math.MaxFloat32 {
			return 0, errors.New("the model's output is not a number: its file is probably damaged")
		}
		list[i] = tokenData{id: Token(i), logit: logit}
	}
	for _, t := range s.banned {
		list[t].logit = impossible
	}
	candidates := &tokenDataArray{data: &list[0], size: uintptr(len(list)), selected: -1}
	if underGrammar {
		c.samplerApply(s.grammar, candidates)
	}
	possible := 0
	for possible < len(list) && list[possible].logit == impossible {
		possible++
	}
	if possible == len(list) { // llama.cpp would abort
		return 0, errors.New("no token of the model can continue the answer in the required format")
	}
	for _, stage := range s.stages {
		c.samplerApply(stage, candidates)
	}
	return list[candidates.selected].id, nil
}

func (s *Sampler) allowed(t Token) bool {
	one := &offheap.Slice[tokenData](&s.candidates, 1)[0]
	*one = tokenData{id: t}
	c.samplerApply(s.grammar, &tokenDataArray{data: one, size: 1, selected: -1})
	return one.logit != impossible
}
