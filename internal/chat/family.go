package chat

import (
	"slices"
	"strings"

	"github.com/bigmoe/bigmoe/internal/base"
)

// A family is the way that some models write reasoning and tool calls.
type family struct {
	// signs are all found in the family's templates.
	signs []string

	thinkOpen, thinkClose string
	// thinkPadded says that the template puts whitespace of its own around reasoning.
	thinkPadded bool
	// noise is tags that carry nothing and are dropped from the answer.
	noise []string
	// channels says that a reply is harmony messages, each with a header.
	channels bool

	// A block of calls stands between callOpen and callClose, and parse reads
	// what is between them. parse is nil if the family's calls are unknown.
	callOpen, callClose string
	parse               func(body string, tools *toolbox) ([]base.ToolCall, error)
	// grouped says that one block holds all the calls of a turn.
	grouped bool
	// callPadded says that the template puts whitespace of its own before a block.
	callPadded bool
	// tokens are the special tokens that calls are written with.
	tokens []string

	// adapt makes up for what the family's templates leave out.
	adapt func(t *Template, c *conversation)
}

const (
	thinkOpen  = "<think>"
	thinkClose = "</think>"

	harmonyStart   = "<|start|>assistant"
	harmonyChannel = "<|channel|>"
	harmonyMessage = "<|message|>"
	harmonyCall    = "<|call|>"

	gemmaQuote = `<|"|>`

	deepSeekCalls    = "<｜tool▁calls▁begin｜>"
	deepSeekCallsEnd = "<｜tool▁calls▁end｜>"
	deepSeekCall     = "<｜tool▁call▁begin｜>"
	deepSeekCallEnd  = "<｜tool▁call▁end｜>"
	deepSeekSep      = "<｜tool▁sep｜>"
	dsml             = "｜DSML｜"
)

// families is searched in order, and its last entry matches any template.
var families = []family{
	{ // gpt-oss
		signs:    []string{harmonyChannel, harmonyMessage},
		channels: true,
		callOpen: harmonyStart, callClose: harmonyCall, parse: parseHarmonyCall,
		tokens: []string{"<|start|>", harmonyChannel, "<|constrain|>", harmonyMessage, harmonyCall},
		adapt:  adaptHarmony,
	},
	{ // Gemma 4
		signs:     []string{"<|tool_call>", gemmaQuote},
		thinkOpen: "<|channel>thought", thinkClose: "<channel|>", thinkPadded: true,
		noise:    []string{"<|tool_response>"},
		callOpen: "<|tool_call>", callClose: "<tool_call|>", parse: parseGemmaCall,
		tokens: []string{"<|tool_call>", "<tool_call|>", gemmaQuote},
		adapt:  adaptGemma,
	},
	dsmlFamily("function_calls"), // DeepSeek V3.2
	dsmlFamily("tool_calls"),     // DeepSeek V4
	{ // DeepSeek V3, V3.1 and R1
		signs:     []string{deepSeekCalls},
		thinkOpen: thinkOpen, thinkClose: thinkClose,
		callOpen: deepSeekCalls, callClose: deepSeekCallsEnd, parse: parseDeepSeekCalls, grouped: true,
		tokens: []string{deepSeekCalls, deepSeekCallsEnd, deepSeekCall, deepSeekCallEnd, deepSeekSep},
		adapt:  adaptDeepSeek,
	},
	lfmFamily("<|tool_call_start|>"), // LFM2.5
	lfmFamily("<|tool_list_start|>"), // LFM2
	{ // GLM
		signs:     []string{"<tool_call>", "<arg_key>"},
		thinkOpen: thinkOpen, thinkClose: thinkClose,
		callOpen: "<tool_call>", callClose: "</tool_call>", parse: parseGLMCall, callPadded: true,
		tokens: []string{"<tool_call>", "</tool_call>", "<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"},
	},
	{ // Qwen3-Coder, Qwen3.5 and later
		signs:     []string{"<tool_call>", "<function=", "<parameter="},
		thinkOpen: thinkOpen, thinkClose: thinkClose, thinkPadded: true,
		callOpen: "<tool_call>", callClose: "</tool_call>", parse: parseXMLCall, callPadded: true,
		tokens: []string{"<tool_call>", "</tool_call>"},
	},
	{ // Qwen3, Granite 4
		signs:     []string{"<tool_call>", "</tool_call>", `"name`, `"arguments`},
		thinkOpen: thinkOpen, thinkClose: thinkClose, thinkPadded: true,
		callOpen: "<tool_call>", callClose: "</tool_call>", parse: parseJSONCall, callPadded: true,
		tokens: []string{"<tool_call>", "</tool_call>"},
		adapt:  adaptQwen,
	},
	{ // Kimi K3
		signs:     []string{"<|open|>", "<|sep|>", "<|end_of_msg|>"},
		thinkOpen: "<|open|>think<|sep|>", thinkClose: "<|close|>think<|sep|><|open|>response<|sep|>",
		noise: []string{"<|close|>response<|sep|>", "<|close|>message<|sep|>"},
	},
	{ // Granite 3.3
		signs:     []string{thinkOpen, "<response>"},
		thinkOpen: thinkOpen, thinkClose: thinkClose, thinkPadded: true,
		noise: []string{"<response>", "</response>"},
	},
	{thinkOpen: thinkOpen, thinkClose: thinkClose, thinkPadded: true},
}

func dsmlFamily(block string) family {
	return family{
		signs:     []string{dsml, block + ">"},
		thinkOpen: thinkOpen, thinkClose: thinkClose,
		callOpen: "<" + dsml + block + ">", callClose: "</" + dsml + block + ">",
		parse: parseDSMLCalls, grouped: true, callPadded: true,
		tokens: []string{dsml},
	}
}

func lfmFamily(sign string) family {
	return family{
		signs:     []string{sign},
		thinkOpen: thinkOpen, thinkClose: thinkClose,
		callOpen: "<|tool_call_start|>", callClose: "<|tool_call_end|>", parse: parsePythonCalls, grouped: true,
		tokens: []string{"<|tool_call_start|>", "<|tool_call_end|>"},
		adapt:  adaptLFM,
	}
}

func recognise(source string) family {
	missing := func(sign string) bool { return !strings.Contains(source, sign) }
	return families[slices.IndexFunc(families, func(f family) bool { return !slices.ContainsFunc(f.signs, missing) })]
}
