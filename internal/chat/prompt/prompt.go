// Package prompt turns a conversation or a text into a model's tokens.
package prompt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// A Builder makes the prompts of one model. It is safe for concurrent use.
type Builder struct {
	Path string // of the model, for errors
	tokenizer
	source   string // of the template in the file
	template *chat.Template
	broken   error // why a model with a template has none here
	control  map[llama.Token]bool
	openers  map[rune]bool // the characters that special tokens begin with
}

// A Prompt is tokens, and how to read the reply to them.
type Prompt struct {
	// Tokens may be only the first of the prompt's Length, if no more were to be kept.
	Tokens  []llama.Token
	Length  int
	Notices []string

	builder  *Builder
	request  chat.Request
	rendered *chat.Prompt // nil for a raw prompt
}

// NewBuilder prepares the model's chat template: the Jinja source in its file or, failing that, Ollama's. Both may be empty.
func NewBuilder(path string, vocab *llama.Vocab, source string, fallback base.GoTemplate) *Builder {
	b := &Builder{Path: path, source: source, tokenizer: tokenizer{vocab: vocab}, control: map[llama.Token]bool{}, openers: map[rune]bool{}}
	if !b.vocab.HasTokenizer() {
		return b
	}
	specials := b.vocab.Specials()
	for _, special := range specials {
		b.control[special.Token] = special.Control
	}
	b.tokenizer = newTokenizer(b.vocab, specials)
	if source = cmp.Or(source, fallback.Source); source == "" {
		return b
	}
	bos, _ := b.vocab.BOS()
	v := chat.Vocabulary{BOS: b.spell(bos), EOS: b.spell(b.vocab.EOS())}
	for _, special := range specials {
		if b.vocab.Ends(special.Token) {
			v.Ends = append(v.Ends, special.Text)
		}
		// Some user-defined tokens are structure, as <think> is, and some are ordinary text, as runs of spaces are.
		if special.Control || strings.HasPrefix(special.Text, "<|") || strings.TrimSpace(special.Text) != "" && strings.Contains(source, special.Text) {
			v.Special = append(v.Special, special.Text)
			first, _ := utf8.DecodeRuneInString(special.Text)
			b.openers[first] = true
		}
	}
	if b.source != "" {
		b.template, b.broken = chat.NewTemplate(source, v)
	} else {
		b.template, b.broken = chat.NewGoTemplate(fallback, v)
	}
	return b
}

func (b *Builder) spell(t llama.Token) string {
	if t < 0 {
		return ""
	}
	return string(b.vocab.Piece(nil, t, true))
}

// IsControl reports whether a token is of the kind that begins and ends messages.
func (b *Builder) IsControl(t llama.Token) bool { return b.control[t] }

// HasTemplate reports whether the model has a chat template.
func (b *Builder) HasTemplate() bool { return b.template != nil || b.broken != nil }

// SupportsTools reports whether a request may have tools, which takes a template that works.
func (b *Builder) SupportsTools() bool { return b.template != nil }

// ThinkingSwitch says how the model is kept from reasoning.
func (b *Builder) ThinkingSwitch() base.ThinkingSwitch {
	if b.template == nil {
		return base.SwitchNone
	}
	return b.template.ThinkingSwitch()
}

func refuse(format string, args ...any) error {
	return &base.RequestError{Err: fmt.Errorf(format, args...)}
}

var errNoTokenizer = errors.New("this model has no tokenizer, so it cannot read or write text")

// Exact makes a prompt of just these tokens.
func (b *Builder) Exact(tokens []llama.Token) (Prompt, error) {
	if !b.vocab.HasTokenizer() {
		return Prompt{}, errNoTokenizer
	}
	for i, t := range tokens {
		if t < 0 || int(t) >= b.vocab.Size() {
			return Prompt{}, refuse("the prompt has token %d at index %d, but the model's tokens are 0 to %d", t, i, b.vocab.Size()-1)
		}
	}
	return Prompt{builder: b, Tokens: slices.Clone(tokens), Length: len(tokens)}, nil
}

// Text makes a prompt of text as it is; special tokens may be spelled in it.
// Tokens past the first keep are only counted.
func (b *Builder) Text(ctx context.Context, text string, keep int) (p Prompt, err error) {
	if !b.vocab.HasTokenizer() {
		return p, errNoTokenizer
	}
	p.builder = b
	p.Tokens, p.Length, err = b.tokenize(ctx, text, slices.Values([]int{}), keep)
	if err == nil && (text == "" || p.Length == 0) {
		err = refuse("the prompt is empty")
	}
	return p, err
}

// Chat makes the prompt for the assistant's next turn. A model with no
// template can take only a lone user message, as a raw prompt.
// Tokens past the first keep are only counted.
func (b *Builder) Chat(ctx context.Context, r chat.Request, keep int) (Prompt, error) {
	switch {
	case b.broken != nil:
		return Prompt{}, b.broken
	case b.template == nil && len(r.Messages) == 1 && r.Messages[0].Role == "user" && len(r.Tools) == 0:
		return b.Text(ctx, r.Messages[0].Content, keep)
	case b.template == nil:
		return Prompt{}, refuse("this model has no chat template, so it can continue a text but not hold a conversation")
	}
	if r.Now.IsZero() {
		r.Now = time.Now()
	}
	rendered, err := b.template.Render(ctx, r)
	if ctx.Err() != nil {
		return Prompt{}, context.Cause(ctx)
	} else if err != nil {
		return Prompt{}, err
	}
	p := Prompt{builder: b, request: r, rendered: &rendered, Notices: rendered.Notices}
	p.Tokens, p.Length, err = b.tokenize(ctx, rendered.Text, b.literalCuts(rendered), keep)
	if err == nil && p.Length == 0 {
		err = refuse("the template of %s made an empty prompt of this conversation", b.Path)
	}
	return p, err
}

// literalCuts yields an offset inside each literal spelling, so that the tokenizer
// never sees one whole. One span holds several where they touch or overlap.
func (b *Builder) literalCuts(p chat.Prompt) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, span := range p.Literal {
			for i := span.Start; i < span.End; {
				r, size := utf8.DecodeRuneInString(p.Text[i:])
				if (i == span.Start || b.openers[r]) && !yield(i+size) {
					return
				}
				i += size
			}
		}
	}
}

// Shared returns the length of the common prefix of a and b.
func Shared(a, b []llama.Token) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// Marks returns how many of the prompt's tokens will begin a new chat with the
// same system prompt and tools, and how many this chat's next turn. Templates
// rewrite earlier turns in their own ways, so it renders both and looks.
func (p Prompt) Marks(ctx context.Context) (system, turn int) {
	last := len(p.Tokens) - 1 // the same prompt again must still compute a token
	if p.rendered == nil {
		return 0, last
	}
	sharedWith := func(head []base.Message, tail ...base.Message) int {
		r := p.request
		r.Messages, r.Continue = slices.Concat(head, tail), false
		other, _ := p.builder.Chat(ctx, r, last) // what is refused or cancelled shares nothing
		return Shared(p.Tokens[:last], other.Tokens)
	}
	messages, unlike := p.request.Messages, "\x1a"
	preamble := slices.IndexFunc(messages, func(m base.Message) bool { return m.Role != "system" && m.Role != "developer" })
	system = sharedWith(messages[:max(0, preamble)], base.Message{Role: "user", Content: unlike})
	turn = sharedWith(messages, base.Message{Role: "assistant", Content: unlike}, base.Message{Role: "user", Content: unlike})
	// The end of the preamble may merge with the first letters of another question.
	return max(0, system-1), turn
}
