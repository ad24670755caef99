package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// lossy returns the lossy options in force. Asking for the model's own number of experts is not one.
func (e *Engine) lossy() base.Lossy {
	l := e.config.Lossy
	if l.ExpertsUsed == e.metadata("expert_used_count") {
		l.ExpertsUsed = 0
	}
	l.CacheTypeK, l.CacheTypeV = base.CacheType(l.CacheTypeK), base.CacheType(l.CacheTypeV)
	if l.DropCold == 0 {
		l.DropInPrefill, l.DropNoRescale = false, false
	}
	return l
}

func (e *Engine) metadata(key string) int {
	value, _ := e.file.Values[e.file.Architecture+"."+key].(int64)
	return int(value)
}

// overrides returns the metadata that llama.cpp is to see in place of the file's.
func (e *Engine) overrides() map[string]int {
	if used := e.lossy().ExpertsUsed; used != 0 {
		return map[string]int{e.file.Architecture + ".expert_used_count": used}
	}
	return nil
}

// overrideExpertsUsed loads the model's structure again if it is to use another number of experts.
func (e *Engine) overrideExpertsUsed() error {
	used, experts := e.lossy().ExpertsUsed, e.metadata("expert_count")
	if used == 0 {
		return nil
	}
	if used > experts {
		return fmt.Errorf("%d experts cannot be used, as the model has %d", used, experts)
	}
	_, model, err := loadRehearsed(e.file.Shards[0], e.overrides(), func(_ string, cause error) error {
		return fmt.Errorf("%d experts cannot be used, as llama.cpp then fails (%w): choose a number nearer to the model's own", used, cause)
	})
	if err != nil {
		return err
	}
	e.model.Become(model)
	return nil
}

// quantiseContext finds a way to hold the context in the types that were asked for.
// With some models, such as Granite, llama.cpp crashes unless its rotation is off.
func (e *Engine) quantiseContext() error {
	l := e.lossy()
	if !l.QuantisesContext() {
		return nil
	}
	crash := func() error {
		p := startRehearsal(e.file.Shards[0], e.overrides(), e.quantised)
		if p == nil {
			return nil
		}
		defer p.Close()
		return p.Wait()
	}
	if e.quantised = (llama.Quantised{Keys: l.CacheTypeK, Values: l.CacheTypeV, Unrotated: os.Getenv(llama.NoRotationVariable) == "1"}); crash() == nil {
		return nil
	}
	e.quantised.Unrotated = true
	if err := crash(); err != nil {
		return fmt.Errorf("llama.cpp fails with a context of these types (%w): quantise only its keys or only its values, or neither", err)
	}
	e.config.Notice("llama.cpp cannot rotate this model's keys and values before it quantises them, so types below q8_0 lose more than usual")
	return nil
}

// checkLayers refuses lossy options that the surveyed layers would ignore.
func (e *Engine) checkLayers() error {
	switch l := e.lossy(); {
	case (l.ExpertsUsed != 0 || l.NeedsCache()) && len(e.layers) == 0:
		return errors.New("the model has no experts for a lossy option to act on")
	case l.ExpertsUsed != 0 && slices.ContainsFunc(e.layers, func(layer base.Layer) bool { return layer.Used != l.ExpertsUsed }):
		return errors.New("the number of experts that this model uses cannot be changed")
	}
	return nil
}

// checkRouters runs one token to see that the options that need the cache can act on this model.
func (e *Engine) checkRouters(ctx context.Context) error {
	if !e.config.Lossy.NeedsCache() {
		return nil
	}
	if _, err := e.Decode(ctx, []llama.Token{0}, 1); err != nil {
		return err
	}
	e.Clear()
	if err := e.seam.CheckLossy(); err != nil {
		return fmt.Errorf("%s: %w", e.file.Shards[0], err)
	}
	return e.resetSimulation()
}
