package chat

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ardanlabs/jinja"

	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

var tokenShape = regexp.MustCompile(`<\|[\w"]+\|?>|<\w+\|>|<｜[^｜\s']+｜>|｜DSML｜|</?(think|tool_call|tool_response|arg_key|arg_value)>|\[gMASK\]|<sop>`)

// newTemplate takes whatever looks like a special token in the source to be one.
func newTemplate(t testing.TB, source string, more ...string) *Template {
	t.Helper()
	special := append(tokenShape.FindAllString(source, -1), more...)
	template, err := NewTemplate(source, Vocabulary{BOS: "<BOS>", EOS: "<EOS>", Special: special})
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func render(t testing.TB, template *Template, r Request) Prompt {
	t.Helper()
	p, err := template.Render(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func referenceFile(t *testing.T, name string) []byte {
	t.Helper()
	dir := os.Getenv("BIGMOE_TEST_DATA")
	if dir == "" {
		t.Skip("BIGMOE_TEST_DATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "chat-templates", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode[T any](t testing.TB, data []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(data, &v); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return v
}

func referenceRequest(t *testing.T, data []byte) Request {
	given := decode[struct {
		Thinking *bool `json:"enable_thinking"`
		Tools    []struct{ Function Tool }
		Messages []struct {
			Role, Content, Name string
			Reasoning           string `json:"reasoning_content"`
			CallID              string `json:"tool_call_id"`
			Calls               []struct {
				ID       string
				Function ToolCall
			} `json:"tool_calls"`
		}
	}](t, data)
	r := Request{Now: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)}
	if given.Thinking != nil && !*given.Thinking {
		r.Thinking = ThinkingOff
	}
	for _, tool := range given.Tools {
		r.Tools = append(r.Tools, tool.Function)
	}
	for _, m := range given.Messages {
		message := Message{Role: m.Role, Content: m.Content, Reasoning: m.Reasoning, ToolCallID: m.CallID, Name: m.Name}
		for _, call := range m.Calls {
			call.Function.ID = call.ID
			message.ToolCalls = append(message.ToolCalls, call.Function)
		}
		r.Messages = append(r.Messages, message)
	}
	return r
}

// additions is what Render adds, on purpose, to what the template alone writes.
var additions = map[string]string{
	"openai-gpt-oss-120b.jinja/nothink":     `<\|channel\|>final<\|message\|>$`,
	"openai-gpt-oss-120b.jinja/tools":       `<\|start\|>assistant<\|channel\|>analysis<\|message\|>I should call the tool.<\|end\|>`,
	"LFM2.5-8B-A1B.jinja/tools":             `<think>I should call the tool.</think>`,
	"LFM2-8B-A1B.jinja/tools":               `<\|tool_call_start\|>\[get_weather\(location='Zürich', .*\)\]<\|tool_call_end\|>`,
	"deepseek-ai-DeepSeek-V3.1.jinja/tools": `(?s)\n\n## Tools\n.*get_weather.*ARGUMENTS<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
}

// Every rendering is compared with Python's twice: from the sandbox, given
// the same variables, and from Render.
func TestReferenceRenderings(t *testing.T) {
	conversations := decode[map[string]json.RawMessage](t, referenceFile(t, "conversations.json"))
	expected := decode[map[string]map[string]struct{ Output *string }](t, referenceFile(t, "expected.json"))
	counts := map[string]int{}
	for file, outputs := range expected {
		for name, want := range outputs {
			if want.Output == nil {
				continue
			}
			counts["renderings"]++
			t.Run(file+"/"+name, func(t *testing.T) {
				template := newTemplate(t, string(referenceFile(t, file)))
				request := referenceRequest(t, conversations[name])

				var vars jinja.Value
				code, err := sandbox.Compile(template.source)
				if err == nil {
					vars, err = sandbox.FromJSON(conversations[name])
				}
				if err != nil {
					t.Fatal(err)
				}
				if got, err := code.Render(t.Context(), vars.AsDict().Data, request.Now); err != nil || got != *want.Output {
					t.Fatalf("the sandbox gave %v and\n%q\nwant\n%q", err, got, *want.Output)
				}

				p, err := template.Render(t.Context(), request)
				if errors.Is(err, ErrToolsUnsupported) && (strings.Contains(file, "Kimi") || strings.Contains(file, "granite-3")) {
					counts["refused for their tools"]++
					return
				}
				outcome, got := "exact", p.Text
				if pattern, ok := additions[file+"/"+name]; ok {
					if outcome, got = "exact but for an addition", regexp.MustCompile(pattern).ReplaceAllString(got, ""); got == p.Text {
						t.Errorf("%q lacks %s", got, pattern)
					}
				}
				if err != nil || got != *want.Output || p.Literal != nil {
					t.Fatalf("Render gave %v, literal spans %v and\n%q\nwant\n%q", err, p.Literal, got, *want.Output)
				}
				counts[outcome]++
			})
		}
	}
	if t.Log(counts); counts["renderings"] != 86 {
		t.Errorf("compared %d renderings, want 86", counts["renderings"])
	}
}
