package bigmoe

import "github.com/bigmoe/bigmoe/internal/base"

// These types are declared in one small package. `go doc -all github.com/bigmoe/bigmoe/internal/base` explains each field.
type (
	// Message is one turn: Role ("system", "user", "assistant" or "tool"), Content, and
	// for tools and reasoning ToolCalls, ToolCallID, Name, ToolReferences and Reasoning.
	Message = base.Message
	// Tool is a function that the model may call: Name, Description and the JSON Schema of its Parameters. It may be Strict or Deferred.
	Tool = base.Tool
	// ToolCall is the model's request to run a tool: ID, Name and JSON Arguments.
	ToolCall = base.ToolCall
	// Thinking says whether the model reasons before it answers.
	Thinking = base.Thinking
	// ThinkingSwitch is how a model is kept from reasoning.
	ThinkingSwitch = base.ThinkingSwitch
	// Sampling says how tokens are chosen: Temperature, TopK, TopP, MinP, RepeatPenalty,
	// FrequencyPenalty, PresencePenalty, PenaltyWindow and Seed. Its zero value is greedy.
	Sampling = base.Sampling

	// Event is one thing that happened in a request: a Delta, Prefill, a Step with its Trace, tokens with their scores, or a Notice.
	Event = base.Event
	// Delta is the next part of a reply: Text, Reasoning or a ToolCall.
	Delta = base.Delta
	// ScoredToken is a token's ID and Text, with its Logprob and the Top alternatives.
	ScoredToken = base.ScoredToken
	// Prefill counts a prompt's tokens: the Total, those Cached, and those Done, which include them.
	Prefill = base.Prefill
	// Step is the telemetry of one pass through the model, and Stats sum up a request's steps.
	Step  = base.Step
	Stats = base.Stats
	// Trace is the Routes and the Reads of one Step.
	Trace = base.Trace
	// Finish is why a reply ended.
	Finish = base.Finish

	// Progress is a func(task string, done, total int64) that follows a long task in bytes. A total of 0 means unknown.
	Progress = base.Progress
	// DenseWeights is a way to hold the weights that are not experts.
	DenseWeights = base.DenseWeights
	// GoTemplate is a chat template in Ollama's form: its Source, and the Stop strings that end a turn.
	GoTemplate = base.GoTemplate
	// Lossy holds the options that change answers to gain speed: ExpertsUsed,
	// DropCold and CacheAware; and to gain context: CacheTypeK and CacheTypeV.
	// Its zero value is lossless. From a cold start with
	// the same cache size, the same requests give the same answers.
	Lossy = base.Lossy
	// Plan is how a model runs on this machine, with the reasons.
	Plan = base.Plan
	// ContextBound is what keeps a context from growing further.
	ContextBound = base.ContextBound
	// Setting is one fact about how a model runs: a Name and a Value.
	Setting = base.Setting
	// Layer is one routing of a token: its Block, its number of Experts and how many are Used.
	Layer = base.Layer
	// Activity is what the latest step did with an expert.
	Activity = base.Activity
	// Verdict is the result of Verify. The bits are equal if Different is 0.
	Verdict = base.Verdict

	// RequestError is the fault of a request, and not of the model or the machine.
	RequestError = base.RequestError
	// TooLongError is a RequestError's cause when a prompt's Tokens leave no room for an answer in the Context.
	TooLongError = base.TooLongError
	// MemoryError reports that the model cannot run: it would Need more bytes than it may Have.
	MemoryError = base.MemoryError
)

// ErrClosed is returned by a model that has been closed.
var ErrClosed = base.ErrClosed

// The choices of Thinking.
const (
	ThinkingDefault = base.ThinkingDefault // as the model's template has it
	ThinkingOn      = base.ThinkingOn
	ThinkingOff     = base.ThinkingOff
)

// The kinds of ThinkingSwitch.
const (
	SwitchByTemplate = base.SwitchByTemplate // the template takes a flag
	SwitchByPrefill  = base.SwitchByPrefill  // the prompt is made to end after the reasoning
	SwitchNone       = base.SwitchNone       // the model does not reason, or cannot be stopped
)

// The ways for a reply to end.
const (
	FinishEnd       = base.FinishEnd       // "end": the model ended it
	FinishToolCalls = base.FinishToolCalls // "tool_calls": the model ended it and awaits the results
	FinishStop      = base.FinishStop      // "stop": at a stop string
	FinishMaxTokens = base.FinishMaxTokens // "max_tokens"
	FinishContext   = base.FinishContext   // "context": the context is full
	FinishCancelled = base.FinishCancelled // "cancelled"
	FinishError     = base.FinishError     // "error"
)

// The bounds of a context.
const (
	BoundTraining = base.BoundTraining // the length that the model was trained for
	BoundMemory   = base.BoundMemory
	BoundAsked    = base.BoundAsked // Options.Context
)

// The ways to hold dense weights.
const (
	DenseAnon = base.Anon // in private memory, which the OS cannot drop; the default
	DenseAhwb = base.Ahwb // in Android's hardware buffers, which it cannot swap either; the default there
	DenseMmap = base.Mmap // mapped, and read when first used
	DenseWarm = base.Warm // mapped, and read at load
)

// The activities of an expert.
const (
	ExpertOnDisk  = base.OnDisk
	ExpertCached  = base.Cached // and not used
	ExpertHit     = base.Hit
	ExpertFetched = base.Fetched
)
