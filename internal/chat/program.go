package chat

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/ardanlabs/jinja"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/gotemplate"
	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

// A program is a template's code. Nothing else depends on its language.
type program interface {
	// mapLiterals returns it with f applied to all the text that is its own.
	mapLiterals(f func(string) string) program
	run(ctx context.Context, t *Template, c *conversation) (marked string, err error)
	// effortVariable is what it would call the reasoning effort.
	effortVariable() string
}

type jinjaProgram struct{ *sandbox.Template }

func (p jinjaProgram) mapLiterals(f func(string) string) program {
	return jinjaProgram{p.MapLiterals(f)}
}

func (jinjaProgram) effortVariable() string { return "reasoning_effort" }

func (p jinjaProgram) run(ctx context.Context, t *Template, c *conversation) (string, error) {
	vars := c.variables()
	maps.Copy(vars, c.given)
	vars["bos_token"] = jinja.NewString(t.trust(t.bos))
	vars["eos_token"] = jinja.NewString(t.trust(t.eos))
	return p.Render(ctx, vars, cmp.Or(c.now, time.Now()))
}

type goProgram struct{ *gotemplate.Template }

func (p goProgram) mapLiterals(f func(string) string) program { return goProgram{p.MapLiterals(f)} }

func (goProgram) effortVariable() string { return "ThinkLevel" }

func (p goProgram) run(ctx context.Context, _ *Template, c *conversation) (string, error) {
	given := gotemplate.Conversation{Effort: c.effort, Now: cmp.Or(c.now, time.Now())}
	if c.thinking != base.ThinkingDefault {
		given.Think = new(c.thinking == base.ThinkingOn)
	}
	for _, tool := range c.tools {
		given.Tools = append(given.Tools, gotemplate.NewTool(tool.name, tool.description, sandbox.JSON(tool.parameters)))
	}
	for _, turn := range c.turns {
		m := gotemplate.Message{Role: turn.role, Content: turn.content, Thinking: turn.reasoning, ToolName: turn.name, ToolCallID: turn.callID}
		if turn.showsCalls() {
			for i, call := range turn.calls {
				m.ToolCalls = append(m.ToolCalls, gotemplate.NewCall(call.id, i, call.name+call.label, sandbox.JSON(call.arguments)))
			}
		}
		given.Messages = append(given.Messages, m)
	}
	return p.Render(ctx, given)
}
