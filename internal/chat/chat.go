// Package chat turns a conversation into a prompt with the model's own Jinja
// template, and the model's output into text, reasoning and tool calls.
package chat

import (
	"errors"
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

// Vocabulary is what a template needs to know of the model's tokens.
type Vocabulary struct {
	BOS, EOS string
	// Special has the spellings of the control and user-defined tokens.
	Special []string
}

// Request is a conversation that awaits the assistant's next turn.
type Request struct {
	Messages []base.Message
	Tools    []base.Tool
	Thinking base.Thinking
	// ReasoningEffort, such as "low" or "high", goes to the templates that take one.
	ReasoningEffort string
	// Structured says that a grammar will constrain the answer. Where the
	// model would choose whether to think, the prompt then chooses for it, so
	// that Parser.InAnswer is true before the answer's first token.
	Structured bool
	// Now is the date that the template sees. Zero means the present.
	Now time.Time
}

// Span is the bytes Text[Start:End] of a Prompt.
type Span struct{ Start, End int }

// Prompt is a rendered Request.
type Prompt struct {
	Text string
	// Literal lists, in order and without overlap, the spellings of special
	// tokens that the template did not write. They must be tokenised as plain text.
	Literal []Span
	// Notices say what of the request the model's template cannot honour.
	Notices []string

	start state // the parser's first
	tools []base.Tool
}

var (
	// ErrToolsUnsupported means that the template's way of calling tools is not one that we parse.
	ErrToolsUnsupported = errors.New("tool calls are not supported for this model: send no tools, or use Qwen3 or later, gpt-oss, Gemma 4, DeepSeek V3 or V4, GLM or LFM2")
	// ErrLimit is wrapped by a TemplateError or a RequestError that comes of a cap on time, size or nesting.
	ErrLimit = sandbox.ErrLimit
)

// TemplateError is the template's fault: it cannot be read or run.
type TemplateError struct{ Err error }

func (e *TemplateError) Error() string { return "the model's chat template failed: " + e.Err.Error() }
func (e *TemplateError) Unwrap() error { return e.Err }
