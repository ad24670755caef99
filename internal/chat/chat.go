// Package chat turns a conversation into a prompt with the model's own Jinja
// template, and the model's output into text, reasoning and tool calls.
package chat

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

// Message is one turn of a conversation.
type Message struct {
	// Role is "system", "developer" (read as "system"), "user", "assistant" or "tool".
	Role string
	// Content is the text of the turn. A special token's spelling in it is only text.
	Content string
	// Reasoning is what an assistant thought before it answered. Hand it back
	// with the conversation: the model's template decides whether it is shown.
	Reasoning string
	// ToolCalls are the tools that an assistant asks to have run.
	ToolCalls []ToolCall
	// ToolCallID, in a "tool" message, is the ID of the call that it answers.
	ToolCallID string
	// Name, in a "tool" message, is the tool's name. If empty it is found from ToolCallID.
	Name string
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	// ID is unique to the call. Hand it back unchanged, so that the turn is not computed again.
	ID string
	// Name is the tool's name. A model can name a tool that was not offered.
	Name string
	// Arguments is a JSON object. It is not checked against the tool's schema.
	Arguments json.RawMessage
}

// Tool describes a function that the model may call.
type Tool struct {
	// Name is what the model calls the tool by.
	Name string
	// Description tells the model what the tool does.
	Description string
	// Parameters is the JSON Schema of the arguments, or nil if there are none.
	Parameters json.RawMessage
}

// ThinkingSwitch is how ThinkingOff is met.
type ThinkingSwitch string

// The kinds of ThinkingSwitch.
const (
	SwitchByTemplate ThinkingSwitch = "template"
	SwitchByPrefill  ThinkingSwitch = "prefill"
	SwitchNone       ThinkingSwitch = "none"
)

// Thinking says whether a model should reason before it answers.
type Thinking int

const (
	// ThinkingDefault leaves the choice to the model's template.
	ThinkingDefault Thinking = iota
	// ThinkingOn asks for reasoning.
	ThinkingOn
	// ThinkingOff asks for the answer alone.
	ThinkingOff
)

// Delta is the next part of a reply. Exactly one field is set, and text is valid UTF-8.
type Delta struct {
	// Text continues the answer.
	Text string
	// Reasoning continues the model's thinking.
	Reasoning string
	// ToolCall is one whole call.
	ToolCall *ToolCall
}

// Vocabulary is what a template needs to know of the model's tokens.
type Vocabulary struct {
	BOS, EOS string
	// Special has the spellings of the control and user-defined tokens.
	Special []string
}

// Request is a conversation that awaits the assistant's next turn.
type Request struct {
	Messages []Message
	Tools    []Tool
	Thinking Thinking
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
	tools []Tool
}

var (
	// ErrToolsUnsupported means that the template's way of calling tools is not one that we parse.
	ErrToolsUnsupported = errors.New("tool calls are not supported for this model: send no tools, or use Qwen3 or later, gpt-oss, Gemma 4, DeepSeek V3 or V4, GLM or LFM2")
	// ErrLimit is wrapped by a TemplateError or a RequestError that comes of a cap on time, size or nesting.
	ErrLimit = sandbox.ErrLimit
)

// RequestError is the caller's fault: the request is malformed, has tools that
// the model cannot call, or was refused by the template's raise_exception.
type RequestError struct{ Err error }

func (e *RequestError) Error() string { return e.Err.Error() }
func (e *RequestError) Unwrap() error { return e.Err }

// TemplateError is the template's fault: it cannot be read or run.
type TemplateError struct{ Err error }

func (e *TemplateError) Error() string { return "the model's chat template failed: " + e.Err.Error() }
func (e *TemplateError) Unwrap() error { return e.Err }
