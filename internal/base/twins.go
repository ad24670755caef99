package base

import (
	"encoding/json"
	"time"
)

// The library declares and explains these three itself, so that go doc shows their
// fields, and converts them. So the compiler keeps each pair alike.

// Request is bigmoe.Request.
type Request struct {
	Messages                    []Message
	Prompt                      string
	Tokens                      []int32
	Tools                       []Tool
	Thinking                    Thinking
	ReasoningEffort             string
	MaxTokens                   int
	Stop                        []string
	IgnoreEnd                   bool
	Sampling                    *Sampling
	JSON                        bool
	Schema                      json.RawMessage
	NoReuse, ComputeLast, Trace bool
	OnEvent                     func(Event)
	Client                      string
	OnWait                      func(ahead int)
}

// Result is bigmoe.Result.
type Result struct {
	Message                    Message
	Finish                     Finish
	Stop                       string
	Tokens                     []int32
	PromptTokens, CachedTokens int
	Stats                      Stats
}

// Info is bigmoe.Info.
type Info struct {
	Path, Name, Architecture string
	Size, ExpertBytes        int64
	HasTemplate, HasTools    bool
	ThinkingSwitch           ThinkingSwitch
	VocabularySize           int
	DenseBytes, RoutedBytes  int64
	Lossless                 bool
	Lossy                    Lossy
	Layers                   []Layer
	Sampling                 Sampling
	Plan                     Plan
	DirectIO                 bool
	LoadTime                 time.Duration
	Settings                 []Setting
}
