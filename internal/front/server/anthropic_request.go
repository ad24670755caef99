package server

import (
	"iter"
	"slices"
	"strings"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/gguf/shardname"
)

func readMessages(j *job, p params) {
	j.stream, j.format = p.flag("stream"), &anthropicFormat{model: shardname.Model(j.info.Path)}
	if system := readSystem(p); system != "" {
		j.Messages = []bigmoe.Message{{Role: "system", Content: system}}
	}
	j.Messages = append(j.Messages, readTurns(readMessageList(p))...)
	if n := len(j.Messages); n > 0 && j.Messages[n-1].Role == "assistant" {
		p.unsupported("messages", "an assistant's message cannot be continued; end with the user's")
	}

	for tool := range p.list("tools") {
		tool.choice("type", "custom")
		tool.neutral("defer_loading", "false")
		tool.neutral("input_examples", "[]")
		tool.ignore("cache_control", "eager_input_streaming")
		j.readTool(tool, "input_schema")
	}
	choice := p.object("tool_choice")
	j.chooseTools(choice, "type")
	j.oneCall = choice.flag("disable_parallel_tool_use")

	j.readSampling(p)
	j.readMaxTokens(p, "max_tokens")
	j.readStops(p, "stop_sequences")
	j.Thinking = bigmoe.ThinkingOff // unless asked, clients take the first block for the answer
	j.readThinking(p.object("thinking"))
	output := p.object("output_config")
	j.readEffort(output, "effort")
	for _, format := range []params{output.object("format"), p.object("output_format")} {
		if format.choice("type", "json_schema") != "" {
			j.readSchema(format)
		}
	}

	for edit := range p.object("context_management").list("edits") {
		edit.choice("type", "clear_thinking_20251015")
		edit.require("keep")
		edit.neutral("keep", `"all"`)
	}
	p.neutral("mcp_servers", "[]")
	p.ignore("model", "metadata", "service_tier", "speed", "inference_geo", "cache_control", "diagnostics")
}

// readSystem drops the line that Claude Code puts first for Anthropic's billing.
// It differs in every request, so no prefix would ever be reused.
func readSystem(p params) string {
	parts := readParts(p, "system")
	for i, part := range parts {
		if strings.HasPrefix(part, "x-anthropic-billing-header:") {
			_, parts[i], _ = strings.Cut(part, "\n")
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

// A turn gathers the blocks of consecutive messages of one role, which the API joins.
type turn struct {
	role            string
	texts, thoughts []string
	calls           []bigmoe.ToolCall
	results         []bigmoe.Message
}

func readTurns(list iter.Seq[params]) (messages []bigmoe.Message) {
	var t turn
	for m := range list {
		m.require("role")
		m.require("content")
		m.ignore("cache_control")
		if role := m.choice("role", "user", "assistant", "system"); role != t.role {
			messages, t = append(messages, t.messages()...), turn{role: role}
		}
		if m.isString("content") {
			t.texts = append(t.texts, m.text("content"))
		}
		for block := range m.list("content") {
			t.readBlock(block)
		}
	}
	return append(messages, t.messages()...)
}

func (t *turn) readBlock(p params) {
	kinds := []string{"text", "tool_result"}
	if t.role == "assistant" {
		kinds = []string{"text", "thinking", "redacted_thinking", "tool_use"}
	}
	p.require("type")
	p.ignore("cache_control")
	switch p.choice("type", kinds...) {
	case "text":
		t.texts = append(t.texts, readTextPart(p))
	case "thinking":
		p.ignore("signature")
		t.thoughts = append(t.thoughts, p.text("thinking"))
	case "redacted_thinking": // another model's, and readable only by it
		p.ignore("data")
	case "tool_use":
		p.ignore("caller")
		t.calls = append(t.calls, toolCall(p.text("id"), p, p.raw("input")))
	case "tool_result":
		p.require("tool_use_id")
		result := bigmoe.Message{Role: "tool", ToolCallID: p.text("tool_use_id"), Content: readText(p, "content")}
		if p.flag("is_error") { // templates have no other place for it
			result.Content = "Error: " + result.Content
		}
		t.results = append(t.results, result)
	}
}

func (t *turn) messages() []bigmoe.Message {
	if t.role == "" || t.results != nil && t.texts == nil {
		return t.results
	}
	between := "\n"
	if t.role == "assistant" { // its blocks are pieces of what the model wrote
		between = ""
	}
	return append(t.results, bigmoe.Message{Role: t.role, Content: strings.Join(t.texts, between), Reasoning: strings.Join(t.thoughts, ""), ToolCalls: t.calls})
}
