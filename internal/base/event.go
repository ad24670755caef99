// Package base holds the values that every layer passes on and that the library exports.
package base

// Progress follows a long task in bytes. A total of 0 means unknown.
type Progress func(task string, done, total int64)

// Event is one thing that happened in a request. One part of it is set.
type Event struct {
	Delta
	// Prefill is sent first when the request has its turn, and then as the prompt is computed.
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
