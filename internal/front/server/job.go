package server

import (
	"encoding/json"
	"iter"
	"math"
	"net/http"
	"strings"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/chat/grammar"
)

// A job is a request of either API, as the model needs it. The methods here read what the APIs share.
type job struct {
	bigmoe.Request
	info    bigmoe.Info
	stream  bool
	oneCall bool // the client takes at most one tool call in a turn
	notices []string
	format  format
}

const maxStops, maxStopBytes = 64, 256

// checkParts bounds the memory of rendering. So many would fill a context of 256k tokens with no words at all.
func (j *job) checkParts() error {
	const most, perObject = 1 << 16, 5
	parts := len(j.Messages)
	for _, tool := range j.Tools {
		parts += perObject * (1 + measure(tool.Parameters).objects)
	}
	for _, m := range j.Messages {
		for _, call := range m.ToolCalls {
			parts += 1 + perObject*measure(call.Arguments).objects
		}
	}
	if parts > most {
		return refusal(http.StatusRequestEntityTooLarge, "request_too_large",
			"the conversation has more than %d messages, counting each JSON object or array of its tools and calls as %d", most, perObject)
	}
	return nil
}

func (j *job) readSampling(p params) {
	s := j.Sampling
	number(p, "temperature", &s.Temperature, 0, 100)
	number(p, "min_p", &s.MinP, 0, 1)
	number(p, "frequency_penalty", &s.FrequencyPenalty, -100, 100)
	number(p, "presence_penalty", &s.PresencePenalty, -100, 100)
	number(p, "repeat_penalty", &s.RepeatPenalty, 0, 100)
	number(p, "repetition_penalty", &s.RepeatPenalty, 0, 100)
	number(p, "repeat_last_n", &s.PenaltyWindow, 0, 1<<20)
	if number(p, "top_k", &s.TopK, -1, 1<<30) {
		s.TopK = max(0, s.TopK)
	}
	if number(p, "top_p", &s.TopP, 0, 1) && s.TopP == 0 {
		s.TopK = 1 // to the APIs 0 is the likeliest token alone; to the sampler it is off
	}
	var seed int64
	if p.get("seed", "a whole number", &seed) {
		if s.Seed = nil; seed != -1 {
			s.Seed = new(uint32(uint64(seed) % math.MaxUint32)) // llama.cpp takes the largest for "draw one"
		}
	}
	j.IgnoreEnd = p.flag("ignore_eos")
}

func (j *job) readMaxTokens(p params, name string) {
	if number(p, name, &j.MaxTokens, -1, math.MaxInt32) && j.MaxTokens == 0 {
		p.invalid(name, "must be at least 1; leave it out for no limit")
	}
	j.MaxTokens = max(0, j.MaxTokens) // -1 is llama.cpp's way to say no limit
}

func (j *job) readStops(p params, name string) {
	j.Stop = p.texts(name)
	for _, stop := range j.Stop {
		if len(j.Stop) > maxStops || len(stop) > maxStopBytes {
			p.invalid(name, "may have %d strings of %d bytes at most", maxStops, maxStopBytes)
		}
	}
}

func (j *job) readEffort(p params, name string) {
	switch effort := p.choice(name, "none", "minimal", "low", "medium", "high", "xhigh", "max"); effort {
	case "":
	case "none":
		j.Thinking = bigmoe.ThinkingOff
	default:
		j.ReasoningEffort = effort
	}
}

func (j *job) readThinking(p params) {
	switch p.choice("type", "enabled", "adaptive", "disabled") {
	case "enabled":
		j.Thinking = bigmoe.ThinkingOn
	case "adaptive":
		j.Thinking = bigmoe.ThinkingDefault
	case "disabled":
		j.Thinking = bigmoe.ThinkingOff
	}
	// The API makes the budget a target and not a cap, and agents always send one.
	var budget int
	if number(p, "budget_tokens", &budget, 0, math.MaxInt32) && (j.MaxTokens == 0 || budget < j.MaxTokens-1) {
		j.notices = append(j.notices, "thinking.budget_tokens does not limit this model's reasoning; max_tokens does")
	}
	p.ignore("display")
}

// readSchema refuses a schema that has no grammar now, and not after a wait in the queue.
func (j *job) readSchema(p params) {
	p.require("schema")
	j.Schema = p.raw("schema")
	if _, err := grammar.JSON(j.Schema); err != nil {
		p.unsupported("schema", "%v", err)
	}
	j.wantJSON(p)
}

func (j *job) wantJSON(p params) {
	if j.JSON = true; len(j.Tools) > 0 {
		p.unsupported("", "JSON output cannot be combined with tools")
	}
}

func (j *job) readTool(p params, schemaField string) {
	p.require("name")
	j.Tools = append(j.Tools, bigmoe.Tool{Name: p.text("name"), Description: p.text("description"), Parameters: p.raw(schemaField)})
	if p.flag("strict") {
		p.unsupported("strict", "a call's arguments cannot be held to the schema; leave this out")
	}
}

func (j *job) chooseTools(p params, name string) {
	if p.choice(name, "auto", "none") == "none" {
		j.Tools = nil
	}
}

// readText reads content that is a string, or an array of text parts.
func readText(p params, name string) string { return strings.Join(readParts(p, name), "\n") }

func readParts(p params, name string) (texts []string) {
	if p.isString(name) {
		return []string{p.text(name)}
	}
	for part := range p.list(name) {
		part.choice("type", "text")
		texts = append(texts, readTextPart(part))
	}
	return texts
}

func readTextPart(part params) string {
	part.require("text")
	part.ignore("cache_control", "prompt_cache_breakpoint", "citations")
	return part.text("text")
}

func readMessageList(p params) iter.Seq[params] {
	if p.require("messages"); p.isEmptyList("messages") {
		p.invalid("messages", "must not be empty")
	}
	return p.list("messages")
}

func toolCall(id string, p params, arguments json.RawMessage) bigmoe.ToolCall {
	p.require("name")
	return bigmoe.ToolCall{ID: id, Name: p.text("name"), Arguments: arguments}
}
