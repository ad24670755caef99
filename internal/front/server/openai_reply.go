package server

import (
	"crypto/rand"
	"maps"
	"time"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/gguf/shardname"
)

// openAIFormat writes a chat completion or a text completion.
type openAIFormat struct {
	head              dict
	chat, streamUsage bool
	begun             bool
	calls             int
}

func newOpenAIFormat(info bigmoe.Info, chat, streamUsage bool) *openAIFormat {
	head := dict{"id": "cmpl-" + rand.Text(), "object": "text_completion", "created": time.Now().Unix(), "model": shardname.Model(info.Path)}
	if chat {
		head["id"], head["object"] = "chatcmpl-"+rand.Text(), "chat.completion.chunk"
	}
	return &openAIFormat{head: head, chat: chat, streamUsage: streamUsage}
}

func merge(parts ...dict) dict {
	all := dict{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

var openAIFinishes = map[bigmoe.Finish]string{
	bigmoe.FinishEnd: "stop", bigmoe.FinishStop: "stop", bigmoe.FinishToolCalls: "tool_calls", bigmoe.FinishMaxTokens: "length", bigmoe.FinishContext: "length",
}

func choices(finish bigmoe.Finish, name string, content any) dict {
	return dict{"choices": []dict{{"index": 0, "finish_reason": orNull(openAIFinishes[finish]), "logprobs": nil, name: content}}}
}

func openAICall(call bigmoe.ToolCall) dict {
	return dict{"id": call.ID, "type": "function", "function": dict{"name": call.Name, "arguments": string(call.Arguments)}}
}

func openAIUsage(r bigmoe.Result) dict {
	return dict{"usage": dict{
		"prompt_tokens": r.PromptTokens, "completion_tokens": len(r.Tokens), "total_tokens": r.PromptTokens + len(r.Tokens),
		"prompt_tokens_details": dict{"cached_tokens": r.CachedTokens},
	}}
}

func (f *openAIFormat) whole(r bigmoe.Result, extra dict) dict {
	if !f.chat {
		return merge(f.head, choices(r.Finish, "text", r.Message.Content), openAIUsage(r), extra)
	}
	message := dict{"role": "assistant", "content": r.Message.Content, "refusal": nil}
	if r.Message.Reasoning != "" {
		message["reasoning_content"] = r.Message.Reasoning
	}
	var calls []dict
	for _, call := range r.Message.ToolCalls {
		calls = append(calls, openAICall(call))
	}
	if calls != nil {
		message["tool_calls"], message["content"] = calls, orNull(r.Message.Content)
	}
	return merge(f.head, dict{"object": "chat.completion"}, choices(r.Finish, "message", message), openAIUsage(r), extra)
}

func (f *openAIFormat) chunk(out *response, d bigmoe.Delta, finish bigmoe.Finish, extra dict) {
	if !f.chat {
		out.event("", merge(f.head, choices(finish, "text", d.Text), extra))
		return
	}
	delta := dict{}
	if !f.begun {
		f.begun, delta["role"], delta["content"] = true, "assistant", ""
	}
	switch {
	case d.Text != "":
		delta["content"] = d.Text
	case d.Reasoning != "":
		delta["reasoning_content"] = d.Reasoning
	case d.ToolCall != nil:
		delta["tool_calls"] = []dict{merge(openAICall(*d.ToolCall), dict{"index": f.calls})}
		f.calls++
	}
	out.event("", merge(f.head, choices(finish, "delta", delta), extra))
}

func (f *openAIFormat) begin(*response, bigmoe.Prefill) {}

// progress is an empty chunk and not a comment, which would not reset a client's wait for the next chunk.
func (f *openAIFormat) progress(out *response, extra dict) { f.chunk(out, bigmoe.Delta{}, "", extra) }

func (f *openAIFormat) delta(out *response, d bigmoe.Delta) { f.chunk(out, d, "", nil) }

func (f *openAIFormat) end(out *response, r bigmoe.Result, extra dict) {
	f.chunk(out, bigmoe.Delta{}, r.Finish, extra)
	if f.streamUsage {
		out.event("", merge(f.head, dict{"choices": []dict{}}, openAIUsage(r)))
	}
	out.frame([]byte("data: [DONE]\n\n"))
}
