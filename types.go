package bigmoe

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/bigmoe/bigmoe/internal/chat"
	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/plan"
	"github.com/bigmoe/bigmoe/internal/telemetry"
)

type (
	// Message is one turn: Role ("system", "user", "assistant" or "tool"), Content, and
	// for tools and reasoning ToolCalls, ToolCallID, Name and Reasoning.
	Message = chat.Message
	// Tool is a function that the model may call: Name, Description and the JSON Schema of its Parameters.
	Tool = chat.Tool
	// ToolCall is the model's request to run a tool: ID, Name and JSON Arguments.
	ToolCall = chat.ToolCall
	// Delta is the next part of a reply: Text, Reasoning or a ToolCall.
	Delta = chat.Delta
	// Thinking says whether the model reasons before it answers.
	Thinking = chat.Thinking
	// ThinkingSwitch is how a model is kept from reasoning.
	ThinkingSwitch = chat.ThinkingSwitch
	// Sampling says how tokens are chosen. Its zero value is greedy.
	Sampling = llama.Sampling

	// Plan is how a model runs on this machine, with the reasons.
	Plan = plan.Plan
	// Verdict is the result of Verify. The bits are equal if Different is 0.
	Verdict = engine.Verdict
	// Step is the telemetry of one pass through the model.
	Step = telemetry.Step
	// Stats sum up a request's steps.
	Stats = telemetry.Stats
	// Setting is one fact about how a model runs.
	Setting = telemetry.Setting

	// RequestError is the fault of a request, and not of the model or the machine.
	RequestError = chat.RequestError
	// MemoryError reports that the model cannot run in the memory that there is.
	MemoryError = plan.MemoryError
)

// The choices of Thinking.
const (
	ThinkingDefault = chat.ThinkingDefault // as the model's template has it
	ThinkingOn      = chat.ThinkingOn
	ThinkingOff     = chat.ThinkingOff
)

// The kinds of ThinkingSwitch.
const (
	SwitchByTemplate = chat.SwitchByTemplate // the template takes a flag
	SwitchByPrefill  = chat.SwitchByPrefill  // the prompt is made to end after the reasoning
	SwitchNone       = chat.SwitchNone       // the model does not reason, or cannot be stopped
)

// Request asks for the next turn of Messages, or for the continuation of a raw Prompt or of Tokens.
type Request struct {
	// Messages is the whole conversation so far. It is rendered with the model's own template.
	Messages []Message
	// Prompt is used as it is when there are no Messages. Special tokens may be spelled in it.
	Prompt string
	// Tokens are a prompt in place of both, used exactly as given. Each is below Info.VocabularySize.
	Tokens []int32

	Tools           []Tool
	Thinking        Thinking
	ReasoningEffort string // such as "low" or "high", for templates that take one

	// MaxTokens caps the reply, reasoning included. With 0 only the context does.
	MaxTokens int
	// Stop strings end the answer, and are not part of it.
	Stop []string
	// IgnoreEnd keeps the model from ending the reply itself.
	IgnoreEnd bool
	// Sampling is the model's recommendation, Info.Sampling, when nil.
	Sampling *Sampling
	// JSON makes the answer a JSON object, or what Schema describes if that is set.
	JSON   bool
	Schema json.RawMessage

	// NoReuse computes the whole prompt, whatever it shares with earlier ones.
	NoReuse bool
	// ComputeLast gives the token that reaches MaxTokens a Step too, though nothing is sampled after it.
	ComputeLast bool
	// Trace adds every routing choice and read to the Step events, at some cost in speed.
	Trace bool
	// OnEvent follows the request. Calls never overlap, and generation waits for each.
	OnEvent func(Event)
}

// Event is one thing that happened in a request. One part of it is set.
type Event struct {
	Delta
	// Prefill is sent first when the request has been accepted, and then as the prompt is computed.
	Prefill *Prefill
	// Step is sent after each pass through the model.
	Step *Step
	// Trace comes with Step if the request asks for it.
	Trace *Trace
	// Notice says what of the request could not be honoured.
	Notice string
}

// Prefill counts a prompt's tokens. Done includes Cached.
type Prefill struct{ Total, Cached, Done int }

// Finish is why a reply ended.
type Finish string

// The ways for a reply to end.
const (
	FinishEnd       Finish = "end"        // the model ended it
	FinishToolCalls Finish = "tool_calls" // the model ended it and awaits the results
	FinishStop      Finish = "stop"       // at a stop string
	FinishMaxTokens Finish = "max_tokens"
	FinishContext   Finish = "context" // the context is full
	FinishCancelled Finish = "cancelled"
	FinishError     Finish = "error"
)

// Result is a reply, or as much of it as there was before an error.
type Result struct {
	// Message can be appended to the conversation as it is.
	Message Message
	Finish  Finish
	Stop    string // the stop string, for FinishStop
	// Tokens are those generated, with the one that ended the reply.
	Tokens []int32
	// PromptTokens counts the whole prompt, of which CachedTokens were not computed again.
	PromptTokens, CachedTokens int
	Stats                      Stats
}

// TooLongError is a RequestError's cause when a prompt leaves no room for an answer.
type TooLongError struct{ Tokens, Context int }

func (e *TooLongError) Error() string {
	return fmt.Sprintf("the prompt is too long: it has %d tokens and the context holds %d, answer included; shorten it or raise the context", e.Tokens, e.Context)
}

// ErrClosed is returned by a model that has been closed.
var ErrClosed = errors.New("the model is closed")
