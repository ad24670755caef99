package server

import (
	"cmp"
	"encoding/json"

	"github.com/bigmoe/bigmoe"
)

func readChatCompletion(j *job, p params) {
	for m := range readMessageList(p) {
		j.Messages = append(j.Messages, readChatMessage(m))
	}
	for tool := range p.list("tools") {
		tool.choice("type", "function")
		tool.ignore("cache_control")
		j.readTool(tool.object("function"), "parameters")
	}
	if p.has("tool_choice") && !p.isString("tool_choice") {
		p.unsupported("tool_choice", "a call cannot be forced; use auto, none")
	}
	j.chooseTools(p, "tool_choice")
	j.oneCall = p.has("parallel_tool_calls") && !p.flag("parallel_tool_calls")
	readOpenAIOptions(j, p, true)

	j.readEffort(p, "reasoning_effort")
	j.readThinking(p.object("thinking"))
	template := p.object("chat_template_kwargs")
	j.readEffort(template, "reasoning_effort")
	readSwitch(j, p, "enable_thinking")
	readSwitch(j, template, "enable_thinking")
	readSwitch(j, template, "thinking")

	p.neutral("logprobs", "false")
	p.neutral("top_logprobs", "0")
	p.neutral("modalities", `["text"]`)
	p.neutral("verbosity", `"medium"`)
	p.neutral("functions", "[]")
	p.ignore("prediction") // a hint for speed
}

func readCompletion(j *job, p params) {
	p.require("prompt")
	if prompts := p.texts("prompt"); len(prompts) != 1 {
		p.unsupported("prompt", "send one prompt in a request")
	} else if j.Prompt = prompts[0]; j.Prompt == "" {
		p.invalid("prompt", "must not be empty")
	}
	readOpenAIOptions(j, p, false)
	p.neutral("echo", "false")
	p.neutral("best_of", "1")
	p.neutral("suffix", `""`)
}

func readOpenAIOptions(j *job, p params, chat bool) {
	j.stream = p.flag("stream")
	options := p.object("stream_options")
	options.ignore("include_obfuscation")
	j.format = newOpenAIFormat(j.info, chat, options.flag("include_usage"))

	j.readSampling(p)
	j.readMaxTokens(p, "max_tokens")
	j.readMaxTokens(p, "max_completion_tokens")
	j.readStops(p, "stop")
	switch format := p.object("response_format"); format.choice("type", "text", "json_object", "json_schema") {
	case "json_object":
		j.wantJSON(format)
	case "json_schema":
		schema := format.object("json_schema")
		schema.ignore("name", "description", "strict")
		j.readSchema(schema)
	}

	j.NoReuse = p.has("cache_prompt") && !p.flag("cache_prompt")
	p.neutral("n", "1")
	p.neutral("logit_bias", "{}")
	p.ignore("model", "user", "safety_identifier", "metadata", "store", "service_tier", "usage", "cache_control",
		"prompt_cache_key", "promptCacheKey", "prompt_cache_retention", "prompt_cache_options",
		"return_progress", "timings_per_token", "keep_alive")
}

func readSwitch(j *job, p params, name string) {
	if given := p.has(name); p.flag(name) {
		j.Thinking = bigmoe.ThinkingOn
	} else if given {
		j.Thinking = bigmoe.ThinkingOff
	}
}

func readChatMessage(p params) bigmoe.Message {
	p.require("role")
	m := bigmoe.Message{
		Role: p.choice("role", "system", "developer", "user", "assistant", "tool"), Name: p.text("name"), ToolCallID: p.text("tool_call_id"),
		Content: cmp.Or(readText(p, "content"), p.text("refusal")), Reasoning: cmp.Or(p.text("reasoning_content"), p.text("reasoning")),
	}
	for call := range p.list("tool_calls") {
		call.choice("type", "function")
		call.ignore("index", "cache_control")
		function := call.object("function")
		function.ignore("parsed_arguments")
		var arguments json.RawMessage
		if function.isString("arguments") {
			arguments = []byte(function.text("arguments"))
		} else {
			arguments = function.raw("arguments")
		}
		m.ToolCalls = append(m.ToolCalls, toolCall(call.text("id"), function, arguments))
	}
	// Clients hand a reply back with whatever their library added to it.
	p.ignore("annotations", "parsed", "provider_specific_fields", "reasoning_details", "cache_control")
	return m
}
