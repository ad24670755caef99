// Package gotemplate runs a chat template in Ollama's form, which is Go's text/template, within caps on work and memory.
//
// A template that names .Messages is run once, on the whole conversation. An older one is run on each
// exchange of .System, .Prompt and .Response, and on the last only as far as where it prints the response.
package gotemplate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/template"
	"text/template/parse"
	"time"

	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

const (
	maxSource = 256 << 10
	name      = "TEMPLATE" // in errors, as in a Modelfile
)

// Template is a compiled template. It is safe for concurrent use.
type Template struct {
	whole *parse.Tree
	last  *parse.Tree // for the last exchange, in the older form
	// reasons says that it can show reasoning. Such a model thinks unless it is told not to.
	reasons bool
}

// A Conversation is what a template is given.
type Conversation struct {
	Messages []Message
	Tools    Tools
	Think    *bool // nil if the request does not say
	Effort   string
	Now      time.Time
}

// Compile reads a template.
func Compile(source string) (*Template, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("%w: the template has %d bytes, more than %d", sandbox.ErrLimit, len(source), maxSource)
	}
	tree, err := read(source)
	if err != nil {
		return nil, err
	}
	t := &Template{whole: tree, reasons: names(tree.Root, "Thinking")}
	switch {
	case holds(tree.Root, func(n parse.Node) bool { return n.Type() == parse.NodeTemplate }):
		return nil, errors.New("it calls another template, which BigMoe does not allow")
	case names(tree.Root, "Messages"):
		return t, nil
	case !names(tree.Root, "Prompt"):
		return nil, errors.New("it has neither .Messages nor .Prompt, so the model would never see a question")
	case !names(tree.Root, "Response"):
		if t.whole, err = read(source + "{{ .Response }}"); err != nil {
			return nil, err
		}
	}
	t.last = t.whole.Copy()
	endAtResponse(t.last.Root)
	return t, nil
}

func read(source string) (*parse.Tree, error) {
	parsed, err := template.New(name).Funcs(new(meter).functions()).Parse(source)
	if err != nil {
		return nil, err
	}
	addSteps(parsed.Root)
	return parsed.Tree, nil
}

// MapLiterals returns the template with f applied to its own text and to each of its string literals.
func (t *Template) MapLiterals(f func(string) string) *Template {
	mapped := &Template{whole: mapLiterals(t.whole, f), reasons: t.reasons}
	if t.last != nil {
		mapped.last = mapLiterals(t.last, f)
	}
	return mapped
}

// Render returns the prompt for the assistant's next turn, or for more of its last.
func (t *Template) Render(ctx context.Context, c Conversation) (string, error) {
	if c.Think == nil && t.reasons {
		c.Think = new(true)
	}
	m, messages := newMeter(ctx, c), joinRuns(c.Messages)
	fields := map[string]any{
		"System": "", "Prompt": "", "Response": "", "Suffix": "",
		"Think": c.Think != nil && *c.Think, "IsThinkSet": c.Think != nil, "ThinkLevel": c.Effort,
	}
	if t.last == nil {
		fields["System"], fields["Messages"], fields["Tools"] = systemPrompt(messages), messages, c.Tools
		err := m.run(t.whole, fields)
		return m.output.String(), err
	}
	all, tree := exchanges(messages), t.whole
	for i, e := range all {
		if i == len(all)-1 {
			tree = t.last
		}
		fields["System"], fields["Prompt"], fields["Response"] = e[0], e[1], e[2]
		if err := m.run(tree, fields); err != nil {
			return "", err
		}
	}
	return m.output.String(), nil
}

// joinRuns makes one message of those in a row that have one role. Results stay apart, and calls end a message.
func joinRuns(messages []Message) (joined []Message) {
	var texts []string
	for i, m := range messages {
		texts = append(texts, m.Content)
		if i+1 == len(messages) || messages[i+1].Role != m.Role || m.Role == "tool" || len(m.ToolCalls) > 0 {
			m.Content, texts = strings.Join(texts, "\n\n"), nil
			joined = append(joined, m)
		}
	}
	return joined
}

func systemPrompt(messages []Message) string {
	var texts []string
	for _, m := range messages {
		if m.Role == "system" {
			texts = append(texts, m.Content)
		}
	}
	return strings.Join(texts, "\n\n")
}

// An exchange has the words of the system, the user and the assistant, in that order. It has no place for a tool's.
type exchange [3]string

var places = map[string]int{"system": 0, "user": 1, "assistant": 2}

func exchanges(messages []Message) []exchange {
	all, filled := make([]exchange, 1), -1
	for _, m := range messages {
		place, ok := places[m.Role]
		if !ok {
			continue
		} else if place <= filled {
			all = append(all, exchange{})
		}
		all[len(all)-1][place], filled = m.Content, place
	}
	return all
}
