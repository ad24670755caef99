// Package prompt turns a conversation or a text into a model's tokens.
package prompt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bigmoe/bigmoe/internal/chat"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// A Builder makes the prompts of one model. It is safe for concurrent use.
type Builder struct {
	vocab    *llama.Vocab
	template *chat.Template
	broken   error         // why a model with a template has none here
	openers  map[rune]bool // the characters that special tokens begin with
}

// A Prompt is tokens, and how to read the reply to them.
type Prompt struct {
	Tokens  []llama.Token
	Notices []string

	builder  *Builder
	request  chat.Request
	rendered *chat.Prompt // nil for a raw prompt
}

// NewBuilder prepares the model's chat template, if it has one.
func NewBuilder(model *llama.Model) *Builder {
	b, source := &Builder{vocab: model.Vocab, openers: map[rune]bool{}}, model.ChatTemplate()
	if source == "" || !b.vocab.HasTokenizer() {
		return b
	}
	bos, _ := b.vocab.BOS()
	v := chat.Vocabulary{BOS: b.spell(bos), EOS: b.spell(b.vocab.EOS())}
	for _, special := range b.vocab.Specials() {
		// Some user-defined tokens are structure, as <think> is, and some are ordinary text, as runs of spaces are.
		if special.Control || strings.HasPrefix(special.Text, "<|") || strings.TrimSpace(special.Text) != "" && strings.Contains(source, special.Text) {
			v.Special = append(v.Special, special.Text)
			first, _ := utf8.DecodeRuneInString(special.Text)
			b.openers[first] = true
		}
	}
	b.template, b.broken = chat.NewTemplate(source, v)
	return b
}

func (b *Builder) spell(t llama.Token) string {
	if t < 0 {
		return ""
	}
	return string(b.vocab.Piece(nil, t, true))
}

// HasTemplate reports whether the model has a chat template.
func (b *Builder) HasTemplate() bool { return b.template != nil || b.broken != nil }

// SupportsTools reports whether the model's tool calls can be parsed.
func (b *Builder) SupportsTools() bool { return b.template != nil && b.template.SupportsTools() }

// ThinkingSwitch says how the model is kept from reasoning.
func (b *Builder) ThinkingSwitch() chat.ThinkingSwitch {
	if b.template == nil {
		return chat.SwitchNone
	}
	return b.template.ThinkingSwitch()
}

func refuse(format string, args ...any) error {
	return &chat.RequestError{Err: fmt.Errorf(format, args...)}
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
	return Prompt{builder: b, Tokens: slices.Clone(tokens)}, nil
}

// Raw makes a prompt of text as it is; special tokens may be spelled in it.
func (b *Builder) Raw(text string) (Prompt, error) {
	if !b.vocab.HasTokenizer() {
		return Prompt{}, errNoTokenizer
	}
	p := Prompt{builder: b, Tokens: b.tokenize(text, nil)}
	if text == "" || len(p.Tokens) == 0 {
		return p, refuse("the prompt is empty")
	}
	return p, nil
}

// Chat makes the prompt for the assistant's next turn. A model with no
// template can take only a lone user message, as a raw prompt.
func (b *Builder) Chat(ctx context.Context, r chat.Request) (Prompt, error) {
	switch {
	case b.broken != nil:
		return Prompt{}, b.broken
	case b.template == nil && len(r.Messages) == 1 && r.Messages[0].Role == "user" && len(r.Tools) == 0:
		return b.Raw(r.Messages[0].Content)
	case b.template == nil:
		return Prompt{}, refuse("this model has no chat template, so it can continue a text but not hold a conversation")
	}
	if r.Now.IsZero() {
		r.Now = time.Now()
	}
	rendered, err := b.template.Render(ctx, r)
	if err != nil {
		return Prompt{}, err
	}
	cuts := b.cuts(rendered)
	if len(cuts) > maxLiterals {
		return Prompt{}, refuse("the conversation spells out special tokens %d times; the limit is %d", len(cuts), maxLiterals)
	}
	p := Prompt{builder: b, request: r, rendered: &rendered, Tokens: b.tokenize(rendered.Text, cuts), Notices: rendered.Notices}
	if len(p.Tokens) == 0 {
		return p, refuse("the model's template made an empty prompt of this conversation")
	}
	return p, nil
}

// maxLiterals bounds the calls to the tokenizer, each of which looks for every special token.
const maxLiterals = 10_000

// cuts returns an offset inside each literal spelling, so that the tokenizer
// never sees one whole. One span holds several where they touch or overlap.
func (b *Builder) cuts(p chat.Prompt) (offsets []int) {
	for _, span := range p.Literal {
		for i := span.Start; i < span.End; {
			r, size := utf8.DecodeRuneInString(p.Text[i:])
			if i == span.Start || b.openers[r] {
				offsets = append(offsets, i+size)
			}
			i += size
		}
	}
	return offsets
}

// tokenize tokenises the pieces of text between cuts, each on its own.
func (b *Builder) tokenize(text string, cuts []int) []llama.Token {
	var tokens []llama.Token
	cuts = slices.Concat(cuts, runCuts(text), []int{len(text)})
	slices.Sort(cuts)
	from := 0
	for _, to := range slices.Compact(cuts) {
		if from == 0 {
			tokens = b.vocab.Tokenize(tokens, text[:to])
		} else {
			tokens = append(tokens, b.continuation(text[from:to])...)
		}
		from = to
	}
	if bos, add := b.vocab.BOS(); add && (len(tokens) == 0 || tokens[0] != bos) {
		tokens = slices.Insert(tokens, 0, bos)
	}
	return tokens
}

// continuation tokenises text without the space that SentencePiece puts before a beginning.
func (b *Builder) continuation(text string) []llama.Token {
	lead, tokens := b.vocab.Tokenize(nil, "\n"), b.vocab.Tokenize(nil, "\n"+text)
	if Shared(lead, tokens) < len(lead) {
		return b.vocab.Tokenize(nil, text)
	}
	return tokens[len(lead):]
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
	sharedWith := func(head []chat.Message, tail ...chat.Message) int {
		r := p.request
		r.Messages = slices.Concat(head, tail)
		other, _ := p.builder.Chat(ctx, r) // what a template refuses shares nothing
		return Shared(p.Tokens[:last], other.Tokens)
	}
	messages, unlike := p.request.Messages, "\x1a"
	preamble := slices.IndexFunc(messages, func(m chat.Message) bool { return m.Role != "system" && m.Role != "developer" })
	system = sharedWith(messages[:max(0, preamble)], chat.Message{Role: "user", Content: unlike})
	turn = sharedWith(messages, chat.Message{Role: "assistant", Content: unlike}, chat.Message{Role: "user", Content: unlike})
	// The end of the preamble may merge with the first letters of another question.
	return max(0, system-1), turn
}

// Parser returns a parser for the reply.
func (p Prompt) Parser(stop []string) *chat.Parser {
	if p.rendered == nil {
		return chat.NewPlainParser(stop)
	}
	return p.builder.template.NewParser(*p.rendered, stop)
}

// Piece appends a token's bytes as the reply's parser wants them.
func (p Prompt) Piece(text []byte, t llama.Token) []byte {
	return p.builder.vocab.Piece(text, t, p.rendered != nil)
}
