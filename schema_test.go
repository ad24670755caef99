package bigmoe_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe"
)

// levels returns a schema of n levels, each of which leads to the next in two ways.
func levels(n int, level string) json.RawMessage {
	var defs strings.Builder
	for i := range n {
		fmt.Fprintf(&defs, `"%d":%s,`, i, strings.ReplaceAll(level, "NEXT", fmt.Sprintf(`{"$ref":"#/$defs/%d"}`, i+1)))
	}
	return fmt.Appendf(nil, `{"$ref":"#/$defs/0","$defs":{%s"%d":{"type":"null"}}}`, defs.String(), n)
}

func TestAmbiguousSchemasAreAnswered(t *testing.T) {
	m := open(t, modelPath, bigmoe.Options{Context: 8192})
	for name, schema := range map[string]json.RawMessage{
		"choices of references": levels(40, `{"anyOf":[NEXT,{"anyOf":[NEXT,{"const":1}]}]}`),
		"branches that differ late": levels(30, `{"anyOf":[
			{"properties":{"l":NEXT,"op":{"const":1}},"required":["l","op"]},
			{"properties":{"l":NEXT,"op":{"const":2}},"required":["l","op"]}]}`),
	} {
		r := seeded(bigmoe.Request{Messages: ask("Hello").Messages, Schema: schema}, 1)
		hung := time.AfterFunc(time.Minute, func() { panic(name + ": no answer") }) // a hung model cannot be closed
		got := generate(t, m, r)
		hung.Stop()
		if got.Finish != bigmoe.FinishEnd || !json.Valid([]byte(got.Message.Content)) {
			t.Errorf("%s: %s with %q", name, got.Finish, got.Message.Content)
		}
	}
}

func TestNoTokenIsMatchedForACallerWhoLeft(t *testing.T) {
	m := open(t, modelPath, bigmoe.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := bigmoe.Request{Prompt: "Hello", JSON: true, OnEvent: func(e bigmoe.Event) {
		if e.Prefill != nil && e.Prefill.Done == e.Prefill.Total {
			cancel()
		}
	}}
	if got, err := m.Generate(ctx, r); got.Finish != bigmoe.FinishCancelled || len(got.Tokens) > 0 {
		t.Errorf("%s with %v, %v", got.Finish, got.Tokens, err)
	}
}
