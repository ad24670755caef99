package server

import (
	"crypto/rand"

	"github.com/bigmoe/bigmoe"
)

// anthropicFormat writes a message.
type anthropicFormat struct {
	model string
	open  string // the type of the block being streamed
	index int
}

// signature proves nothing, but clients drop a thinking block that has none.
const signature = "YmlnbW9l"

var anthropicFinishes = map[bigmoe.Finish]string{
	bigmoe.FinishEnd: "end_turn", bigmoe.FinishStop: "stop_sequence", bigmoe.FinishToolCalls: "tool_use",
	bigmoe.FinishMaxTokens: "max_tokens", bigmoe.FinishContext: "model_context_window_exceeded",
}

func anthropicStop(r bigmoe.Result) dict {
	return dict{"stop_reason": orNull(anthropicFinishes[r.Finish]), "stop_sequence": orNull(r.Stop)}
}

// anthropicUsage leaves cached tokens out of the input, unlike OpenAI's.
func anthropicUsage(r bigmoe.Result) dict {
	return dict{
		"input_tokens": r.PromptTokens - r.CachedTokens, "cache_read_input_tokens": r.CachedTokens,
		"cache_creation_input_tokens": 0, "output_tokens": len(r.Tokens),
	}
}

func (f *anthropicFormat) whole(r bigmoe.Result, extra dict) dict {
	content := []dict{}
	if r.Message.Reasoning != "" {
		content = append(content, dict{"type": "thinking", "thinking": r.Message.Reasoning, "signature": signature})
	}
	if r.Message.Content != "" {
		content = append(content, dict{"type": "text", "text": r.Message.Content})
	}
	for _, call := range r.Message.ToolCalls {
		content = append(content, dict{"type": "tool_use", "id": call.ID, "name": call.Name, "input": call.Arguments})
	}
	message := dict{"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": f.model, "content": content, "usage": anthropicUsage(r)}
	return merge(message, anthropicStop(r), extra)
}

func (f *anthropicFormat) send(out *response, kind string, fields dict) {
	out.event(kind, merge(dict{"type": kind}, fields))
}

func (f *anthropicFormat) begin(out *response, p bigmoe.Prefill) {
	f.send(out, "message_start", dict{"message": f.whole(bigmoe.Result{PromptTokens: p.Total, CachedTokens: p.Cached}, nil)})
}

func (f *anthropicFormat) progress(out *response, extra dict) { f.send(out, "ping", extra) }

func (f *anthropicFormat) delta(out *response, d bigmoe.Delta) {
	switch {
	case d.Text != "":
		f.openBlock(out, "text", dict{"text": ""})
		f.extendBlock(out, "text_delta", "text", d.Text)
	case d.Reasoning != "":
		f.openBlock(out, "thinking", dict{"thinking": "", "signature": ""})
		f.extendBlock(out, "thinking_delta", "thinking", d.Reasoning)
	case d.ToolCall != nil:
		f.openBlock(out, "tool_use", dict{"id": d.ToolCall.ID, "name": d.ToolCall.Name, "input": dict{}})
		f.extendBlock(out, "input_json_delta", "partial_json", string(d.ToolCall.Arguments))
		f.closeBlock(out)
	}
}

func (f *anthropicFormat) openBlock(out *response, kind string, fields dict) {
	if f.open != kind {
		f.closeBlock(out)
		f.open, fields["type"] = kind, kind
		f.send(out, "content_block_start", dict{"index": f.index, "content_block": fields})
	}
}

func (f *anthropicFormat) extendBlock(out *response, kind, field, text string) {
	f.send(out, "content_block_delta", dict{"index": f.index, "delta": dict{"type": kind, field: text}})
}

func (f *anthropicFormat) closeBlock(out *response) {
	if f.open == "thinking" {
		f.extendBlock(out, "signature_delta", "signature", signature)
	}
	if f.open != "" {
		f.send(out, "content_block_stop", dict{"index": f.index})
		f.open, f.index = "", f.index+1
	}
}

func (f *anthropicFormat) end(out *response, r bigmoe.Result, extra dict) {
	f.closeBlock(out)
	f.send(out, "message_delta", merge(dict{"delta": anthropicStop(r), "usage": anthropicUsage(r)}, extra))
	f.send(out, "message_stop", nil)
}
