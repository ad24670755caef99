// Package chat turns a conversation into a prompt with the model's own
// template, and the model's output into text, reasoning and tool calls.
package chat

import (
	"encoding/json"
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

// Vocabulary is what a template needs to know of the model's tokens.
type Vocabulary struct {
	BOS, EOS string
	// Special has the spellings of the control and user-defined tokens.
	Special []string
	// Ends has the spellings of the tokens other than EOS that stop generation.
	Ends []string
}

// Request is a conversation that awaits the assistant's next turn. Its fields mean what the library's do.
type Request struct {
	Messages []base.Message
	Continue bool

	Tools           []base.Tool
	MustCall        bool // also set with MustCallTool
	MustCallTool    string
	OneCall, NoCall bool

	Thinking          base.Thinking
	ReasoningEffort   string
	TemplateVariables json.RawMessage

	// Structured says that the answer must match Pattern, or else be JSON: an object, or what Schema describes.
	Structured bool
	Schema     json.RawMessage
	Pattern    string

	// Now is the date that the template sees. Zero means the present.
	Now time.Time

	describeTools bool // in the system prompt, since the template fails on them
}

// RequestOf returns the part of a request that decides its prompt and how its reply is read.
func RequestOf(r base.Request) Request {
	return Request{
		Messages: r.Messages, Continue: r.Continue,
		Tools: r.Tools, MustCall: r.MustCall || r.MustCallTool != "", MustCallTool: r.MustCallTool, OneCall: r.OneCall, NoCall: r.NoCall,
		Thinking: r.Thinking, ReasoningEffort: r.ReasoningEffort, TemplateVariables: r.TemplateVariables,
		Structured: r.Structured(), Schema: r.Schema, Pattern: r.Pattern,
	}
}

func (r Request) wantsJSON() bool { return r.Structured && r.Pattern == "" }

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

	start     state  // the parser's first
	said      string // of the answer, if the prompt ends inside it
	openCall  string // the end of said, if that is inside a call
	mayReason bool   // though the prompt has not opened reasoning
	calls     int    // in the conversation
	tools     []base.Tool
	hidden    []string // the names of the deferred tools that no message has referred to
	asked     Request  // without its messages
}

// ErrLimit is wrapped by a TemplateError or a RequestError that comes of a cap on time, size or nesting.
var ErrLimit = sandbox.ErrLimit

// TemplateError is the template's fault: it cannot be read or run.
type TemplateError struct{ Err error }

func (e *TemplateError) Error() string { return "the model's chat template failed: " + e.Err.Error() }
func (e *TemplateError) Unwrap() error { return e.Err }
