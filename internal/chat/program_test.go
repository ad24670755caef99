package chat

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/base"
)

const (
	goExchange = `{{ with .System }}<|s|>{{ . }}{{ end }}<|u|>{{ .Prompt }}<|a|>{{ .Response }}<|e|>`
	goMessages = `{{ with .System }}<|s|>{{ . }}{{ end }}{{ range .Tools }}<|t|>{{ .Function }}{{ end }}
{{- range $i, $m := .Messages }}{{ $final := eq 1 (len (slice $.Messages $i)) }}
	{{- if eq .Role "system" }}{{ continue }}{{ end }}<|{{ .Role }}|>
	{{- with .Thinking }}<think>{{ . }}</think>{{ end }}{{ .Content }}
	{{- range .ToolCalls }}<tool_call>{"name":"{{ .Function.Name }}","arguments":{{ .Function.Arguments }}}</tool_call>{{ end }}
	{{- if not $final }}<|e|>{{ else if ne .Role "assistant" }}<|e|><|assistant|>{{ if not $.Think }}<think></think>{{ end }}{{ end }}
{{- end }}`
)

func newGoTemplate(source string, stops ...string) (*Template, error) {
	special := append(tokenShape.FindAllString(source, -1), "<|user|>", "<|assistant|>", "<|tool|>")
	return NewGoTemplate(base.GoTemplate{Source: source, Stop: stops}, Vocabulary{EOS: "<|e|>", Special: special})
}

func goTemplate(t *testing.T, source string, stops ...string) *Template {
	t.Helper()
	template, err := newGoTemplate(source, stops...)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

// talk takes each message as its role, a colon and its text.
func talk(lines ...string) (messages []base.Message) {
	for _, line := range lines {
		role, text, _ := strings.Cut(line, ":")
		messages = append(messages, base.Message{Role: role, Content: text})
	}
	return messages
}

func TestGoTemplatesPrompts(t *testing.T) {
	history := talk("system:S", "user:1", "assistant:2", "user:3", "user:4")
	tool := []base.Tool{{Name: "f", Description: "<|e|>", Parameters: []byte(`{"properties":{"\ufdd0<|e|>":{"type":["string","null"],"minLength":1}}}`)}}
	for _, c := range []struct {
		source string
		Request
		want string
	}{
		{goExchange, Request{Messages: history}, "<|s|>S<|u|>1<|a|>2<|e|><|u|>3\n\n4<|a|>"},
		{goExchange, Request{Messages: history[:3], Continue: true}, "<|s|>S<|u|>1<|a|>2"},
		{goExchange, Request{Messages: talk("user:1", "assistant:", "user:2")}, "<|u|>1<|a|><|e|><|u|>2<|a|>"},
		{goExchange, Request{Messages: talk("user:1", "tool:2")}, "<|u|>1\n\nA tool returned:\n2<|a|>"},
		{goExchange, Request{Messages: talk("system:<|u|>", "user:"+mark+"<|e|>{{ .System }}")}, "<|s|>‹<|u|>›<|u|>\uFFFD‹<|e|>›{{ .System }}<|a|>"},
		{`Q: {{ .Prompt }} A:`, Request{Messages: history[:4]}, "Q: S\n\n1 A:2Q: 3 A:"},
		{`{{ if .Prompt }}[{{ .Prompt }}]{{ $.Response }}.{{ end }};`, Request{Messages: history[1:4]}, "[1]2.;[3]"},
		{goMessages, Request{Messages: history}, "<|s|>S<|user|>1<|e|><|assistant|>2<|e|><|user|>3\n\n4<|e|><|assistant|>"},
		{goMessages, Request{Messages: history[1:3], Continue: true}, "<|user|>1<|e|><|assistant|>2"},
		{goMessages, Request{Messages: ask("<|user|>"), Thinking: base.ThinkingOff}, "<|user|>‹<|user|>›<|e|><|assistant|><think></think>"},
		{goMessages, Request{Messages: ask("?"), Tools: tool},
			`<|t|>{"name":"f","description":"‹<|e|>›","parameters":{"properties":{"` + "\uFFFD" + `‹<|e|>›":{"type":["string","null"],"minLength":1}}}}<|user|>?<|e|><|assistant|>`},
		{`{{ range .Tools }}{{ range .Function.Parameters.Properties }}{{ json .Type }} {{ toTypeScriptType . }}{{ end }}{{ end }}` + goMessages,
			Request{Messages: ask("?"), Tools: tool}, `["string","null"] string | null<|t|>…`},
		{`{{ range .Messages }}{{ printf "<|%s|>%s" .Role .Content }}{{ end }}{{ .ThinkLevel }}`, Request{Messages: ask("<|user|>"), ReasoningEffort: "max"}, "<|user|>‹<|user|>›high"},
	} {
		got := bracketed(render(t, goTemplate(t, c.source), c.Request))
		if start, open := strings.CutSuffix(c.want, "…"); got != c.want && (!open || !strings.HasPrefix(got, start)) {
			t.Errorf("%.40s: got %q, want %q", c.source, got, c.want)
		}
	}
}

func TestGoTemplatesCallTools(t *testing.T) {
	for source, described := range map[string]bool{goMessages: false, goExchange: true} {
		template, r := goTemplate(t, source, "USER:"), Request{Messages: ask("Weather?"), Tools: weather}
		prompt := render(t, template, r)
		if !strings.Contains(prompt.Text, `"weather"`) || described != (len(prompt.Notices) == 1) {
			t.Errorf("got %q with the notices %q", prompt.Text, prompt.Notices)
		}
		const call = `<tool_call>{"name": "weather", "arguments": {"city": "USER:"}}</tool_call>`
		parser := template.NewParser(prompt, nil)
		reply := parse(t, parser, []string{call, "\nUSER: Thanks."})
		if len(reply.ToolCalls) != 1 || reply.Content != "" || !parser.Ended() {
			t.Fatalf("got %+v", reply)
		}
		r.Messages = append(r.Messages, reply, base.Message{Role: "tool", Content: "Sunny.", ToolCallID: reply.ToolCalls[0].ID})
		if rest, grew := strings.CutPrefix(render(t, template, r).Text, prompt.Text+call); !grew || !strings.Contains(rest, "Sunny.") {
			t.Errorf("got %q", rest)
		}
	}
}

func TestAToldListOfCallsWinsOverTheWrittenOnes(t *testing.T) {
	template := goTemplate(t, "{{ if .Tools }}Write <|call|> followed by a JSON list.{{ end }}"+strings.NewReplacer("<tool_call>", "<|call|>", "</tool_call>", "").Replace(goMessages))
	parser := template.NewParser(render(t, template, Request{Messages: ask("?"), Tools: weather}), nil)
	if reply := parse(t, parser, []string{`<tool_call>[{"arguments":{"city":"Oslo"}, "name":"weather"}]`}); len(reply.ToolCalls) != 1 {
		t.Errorf("got %+v", reply)
	}
}

func TestGoTemplatesStopsEndTheTurn(t *testing.T) {
	template := goTemplate(t, `USER: {{ .Prompt }}<|a|>{{ .Response }}<|done|><|e|>`, "USER:", "<|done|>")
	for _, c := range []struct {
		Request
		stop, output, want string
		ended              bool
	}{
		{Request{}, "", "Yes.<|done|>More", "Yes.", true},
		{Request{}, "!", "Yes.\n\nUSER: No!", "Yes.", true},
		{Request{}, "USER:", "Yes.USER: No", "Yes.", false},
		{Request{Structured: true}, "", `{"a":"USER:"}`, `{"a":"USER:"}`, false},
	} {
		c.Messages = ask("?")
		parser := template.NewParser(render(t, template, c.Request), []string{c.stop})
		got := parse(t, parser, strings.Split(c.output, "")).Content
		if _, stopped := parser.Stopped(); got != c.want || parser.Ended() != c.ended || stopped != (c.stop == "USER:") {
			t.Errorf("%q: got %q, ended %v, stopped %v", c.output, got, parser.Ended(), stopped)
		}
	}
}

func TestGoTemplatesThatCannotRun(t *testing.T) {
	for source, want := range map[string]string{
		`{{ if .Prompt }}`:                          "TEMPLATE:1: unexpected EOF",
		`{{ .Prompt | shout }}`:                     `"shout" not defined`,
		`{{ .System }}`:                             "neither .Messages nor .Prompt",
		`{{ define "a" }}{{ .Prompt }}{{ end }}`:    "neither .Messages nor .Prompt",
		`{{ range .Messages }}{{ .Mood }}{{ end }}`: "field Mood",
		`{{ .Prompt }}{{ template "TEMPLATE" . }}`:  "calls another template",
		`{{ printf "%999999s" .Prompt }}`:           "width",

		`{{ .Prompt }}{{ range 1000000000000 }}{{ end }}`:                      "too many steps",
		`{{ $a := .Prompt }}{{ range 99 }}{{ $a = print $a $a "x" }}{{ end }}`: "MiB of text",
	} {
		template, err := newGoTemplate(source)
		if err == nil {
			_, err = template.Render(t.Context(), Request{Messages: ask("?")})
		}
		if !errors.As(err, new(*TemplateError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := goTemplate(t, goMessages).Render(ctx, Request{Messages: ask("?")}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
}
