package bigmoe

import (
	"encoding/json"

	"github.com/bigmoe/bigmoe/internal/base"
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

	// NoReuse computes the whole prompt, whatever it shares with earlier ones, and stores none of it.
	NoReuse bool
	// ComputeLast gives the token that reaches MaxTokens a Step too, though nothing is sampled after it.
	ComputeLast bool
	// Trace adds every routing choice and read to the Step events, at some cost in speed.
	Trace bool
	// OnEvent follows the request. Calls never overlap, and generation waits for each.
	OnEvent func(Event)

	// Conversation is any name for the conversation, by which Model.Forget finds what is stored of it.
	Conversation string
	// Client names who asks. Clients take turns, so one with many requests delays another by one answer.
	Client string
	// OnWait is told how many requests are ahead: once this one is accepted, as the line moves, and 0 at its turn.
	OnWait func(ahead int)
}

// Check returns an error if no model could serve the request's settings. Generate calls it too.
func (r Request) Check() error { return base.Request(r).Check() }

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
