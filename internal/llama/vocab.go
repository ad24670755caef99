package llama

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Token is an index into the vocabulary.
type Token = int32

// Vocab is a model's tokenizer. It is safe for concurrent use.
type Vocab struct {
	handle    uintptr
	allPieces atomic.Pointer[pieces] // nil until a format needs them
}

// Size returns the number of tokens, and so of logits.
func (v *Vocab) Size() int { return int(c.vocabSize(v.handle)) }

// HasTokenizer reports whether tokens have text. The methods below need that.
func (v *Vocab) HasTokenizer() bool { return c.vocabType(v.handle) != 0 }

// BOS returns the token that begins a text, or -1, and whether the model wants it added.
func (v *Vocab) BOS() (t Token, add bool) { return c.vocabBOS(v.handle), c.vocabAddBOS(v.handle) }

// EOS returns the token that ends a text, or -1.
func (v *Vocab) EOS() Token { return c.vocabEOS(v.handle) }

// Ends reports whether t ends generation.
func (v *Vocab) Ends(t Token) bool { return c.vocabEnds(v.handle, t) }

// Suppressed lists the tokens that the model must never be allowed to choose.
func (v *Vocab) Suppressed() []Token {
	var n int32
	first := c.vocabSuppress(v.handle, &n)
	return slices.Clone(unsafe.Slice(first, n))
}

// A Special is a token that the tokenizer finds by its spelling.
type Special struct {
	Token   Token
	Text    string
	Control bool // as opposed to user-defined
}

// Specials lists the control and user-defined tokens.
func (v *Vocab) Specials() []Special {
	var specials []Special
	for t := range Token(v.Size()) {
		attr, _, _ := purego.SyscallN(c.vocabAttr, v.handle, uintptr(t))
		if attr&(attrControl|attrUserDefined|attrUnknown) != 0 {
			specials = append(specials, Special{Token: t, Text: c.vocabText(v.handle, t), Control: attr&attrUserDefined == 0})
		}
	}
	return specials
}

// Tokenize appends the tokens of text, in which a special token's spelling means that token.
// It takes about 100 bytes of memory for each byte, and time that grows with the square of the spellings.
func (v *Vocab) Tokenize(tokens []Token, text string) []Token {
	if len(text) <= shortText {
		return v.tokenize(tokens, text)
	}
	var all []Token
	tokenizerThread().run(func() { all = v.tokenize(tokens, text) })
	return all
}

const shortText = 512 // bytes

// tokenizerThread reads every long text. A long word takes megabytes of stack and of
// the C library's heap, and each thread that had tokenised one would keep its own.
var tokenizerThread = sync.OnceValue(newThread)

func (v *Vocab) tokenize(tokens []Token, text string) []Token {
	text = strings.ToValidUTF8(text, "\uFFFD") // llama.cpp throws on anything else
	for room := len(text)/2 + 8; ; {
		tokens = slices.Grow(tokens, room)
		free := tokens[len(tokens):cap(tokens)]
		n := c.tokenize(v.handle, unsafe.StringData(text), int32(len(text)), &free[0], int32(len(free)), false, true)
		if n >= 0 {
			return tokens[:len(tokens)+int(n)]
		}
		room = int(-n)
	}
}

// Piece appends the bytes of t, which may be part of a character. A control
// token gives its spelling if spellControl is set, and otherwise nothing.
func (v *Vocab) Piece(text []byte, t Token, spellControl bool) []byte {
	for room := 64; ; {
		text = slices.Grow(text, room)
		free := text[len(text):cap(text)]
		n := c.piece(v.handle, t, &free[0], int32(len(free)), 0, spellControl)
		if n >= 0 {
			return text[:len(text)+int(n)]
		}
		room = int(-n)
	}
}
