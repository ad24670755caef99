package gotemplate

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"
	"text/template/parse"
	"time"

	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

const (
	baseSteps    = 1 << 17
	stepsPerItem = 1024 // a message, a call or a byte of a tool
	stepsPerPair = 8    // of messages, as some templates scan the history once for every turn

	baseBytes     = 32 << 20
	bytesPerInput = 16
)

// A meter is the output of one rendering, and counts its steps and the text that it makes.
type meter struct {
	ctx          context.Context
	now          time.Time
	steps, bytes int64 // that are left
	output       strings.Builder
}

func newMeter(ctx context.Context, c Conversation) *meter {
	tools := len(c.Tools.String())
	items, text := tools+len(c.Messages), tools
	for _, m := range c.Messages {
		items, text = items+len(m.ToolCalls), text+len(m.Content)+len(m.Thinking)+len(asJSON(m.ToolCalls))
	}
	pairs := int64(len(c.Messages)) * int64(len(c.Messages))
	return &meter{ctx: ctx, now: c.Now, steps: baseSteps + stepsPerItem*int64(items) + stepsPerPair*pairs, bytes: baseBytes + bytesPerInput*int64(text)}
}

func (m *meter) run(tree *parse.Tree, fields map[string]any) error {
	t, err := template.New(name).Funcs(m.functions()).AddParseTree(name, tree)
	if err != nil {
		return err
	}
	return t.Execute(m, fields)
}

// spend counts a step that makes so many bytes.
func (m *meter) spend(bytes int) error {
	m.steps, m.bytes = m.steps-1, m.bytes-int64(bytes)
	switch {
	case m.steps < 0:
		return fmt.Errorf("%w: rendering took too many steps", sandbox.ErrLimit)
	case m.bytes < 0:
		return fmt.Errorf("%w: rendering made more than %d MiB of text beyond %d times its input", sandbox.ErrLimit, baseBytes>>20, bytesPerInput)
	}
	return context.Cause(m.ctx)
}

func (m *meter) Write(text []byte) (int, error) {
	if err := m.spend(len(text)); err != nil {
		return 0, err
	}
	return m.output.Write(text)
}

// functions are Ollama's, and those of text/template's that make text.
func (m *meter) functions() template.FuncMap {
	return template.FuncMap{
		"currentDate":      func(...string) string { return m.now.Format(time.DateOnly) },
		"yesterdayDate":    func(...string) string { return m.now.AddDate(0, 0, -1).Format(time.DateOnly) },
		"toTypeScriptType": Schema.typeScript,
		"json":             func(v any) (string, error) { text := asJSON(v); return text, m.spend(len(text)) },

		"printf": m.printf, "print": m.counted(fmt.Sprint), "println": m.counted(fmt.Sprintln),
		"html": m.counted(template.HTMLEscaper), "js": m.counted(template.JSEscaper), "urlquery": m.counted(template.URLQueryEscaper),
	}
}

// reserve pays for the text of each argument before they are joined.
func (m *meter) reserve(args []any) error {
	for _, arg := range args {
		if err := m.spend(len(fmt.Sprint(arg))); err != nil {
			return err
		}
	}
	return nil
}

func (m *meter) counted(f func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		if err := m.reserve(args); err != nil {
			return "", err
		}
		return f(args...), nil
	}
}

// costlyVerb matches a verb that can make any amount of text of little: one that is very wide, or that picks its argument.
var costlyVerb = regexp.MustCompile(`%[-+# .\d]*(\d{3}|[*\[])`)

func (m *meter) printf(format string, args ...any) (string, error) {
	if costlyVerb.MatchString(strings.ReplaceAll(format, "%%", "")) {
		return "", errors.New("a verb may not pick its argument, or have a width over 99")
	} else if err := errors.Join(m.spend(len(format)), m.reserve(args)); err != nil {
		return "", err
	}
	return fmt.Sprintf(format, args...), nil
}
