package prompt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat"
	"github.com/bigmoe/bigmoe/internal/gguf"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

const userDefined = 4 // in tokenizer.ggml.token_type

var (
	letters = []string{"a", "b", "A", "1", "2", " ", "\n", "-", "'", "<", ">", "中", "\u0301"}
	// Some contain or overlap others, or themselves.
	controls = []string{"<unk>", "<s>", "</s>", "<|endoftext|>", "<|im_start|>", "<|im_end|>", "<mask>", "<a>", "<a><a>", "a><", "><b", "b-b", "<" + strings.Repeat("long-", 80) + ">"}
)

// A vocabulary has random merges. llama.cpp makes special tokens strip the white space
// after them if the name is phi-3, and <mask> that before it for jina's pre-tokenizers.
type vocabulary struct {
	name, model, pre string
	unused           int // further special tokens
}

var vocabularies = []vocabulary{
	{"sentencepiece", "llama", "default", 0}, {"phi-3", "llama", "default", 0}, {"many specials", "llama", "default", 3000},
	{"granite", "gpt2", "refact", 0}, {"qwen", "gpt2", "qwen2", 0}, {"llama", "gpt2", "llama-bpe", 0}, {"gpt-oss", "gpt2", "gpt-4o", 0},
	{"deepseek", "gpt2", "deepseek-v3", 0}, {"digits from the right", "gpt2", "afmoe", 0}, {"left strip", "gpt2", "jina-v2-code", 0},
	{"gemma", "gemma4", "gemma4", 0},
}

// byteLevel spells text as GPT-2 does.
func byteLevel(text string) string {
	var spelled []rune
	for _, b := range []byte(text) {
		switch r := rune(b); {
		case r <= ' ':
			spelled = append(spelled, 256+r)
		case r >= 0x7F && r <= 0xA0:
			spelled = append(spelled, 256+33+r-0x7F)
		case r == 0xAD:
			spelled = append(spelled, 256+67)
		default:
			spelled = append(spelled, r)
		}
	}
	return string(spelled)
}

func (v vocabulary) keys(random *rand.Rand) (keys []gguf.Key, size int) {
	var tokens, merges, parts []string
	var kinds []int32
	var scores []float32
	add := func(kind int32, texts ...string) {
		for _, text := range texts {
			if !slices.Contains(tokens, text) {
				tokens, kinds, scores = append(tokens, text), append(kinds, kind), append(scores, -float32(len(tokens)))
			}
		}
	}
	add(gguf.TokenControl, controls...)
	add(userDefined, "\t\t", "\t\t\t", "<think>")
	for i := range v.unused {
		add(userDefined, fmt.Sprintf("<unused%d>", i))
	}
	for b := range 256 {
		if v.model == "gpt2" {
			add(gguf.TokenNormal, byteLevel(string([]byte{byte(b)})))
		} else {
			add(gguf.TokenByte, fmt.Sprintf("<0x%02X>", b))
		}
	}
	if parts = strings.Split(strings.ReplaceAll(strings.Join(letters, ""), " ", "▁"), ""); v.model == "gpt2" {
		parts = strings.Split(byteLevel(strings.Join(letters, "")), "")
	}
	add(gguf.TokenNormal, parts...)
	for len(merges) < 600 {
		pick := func() string { return parts[random.IntN(1+random.IntN(1+random.IntN(len(parts)+20)))%len(parts)] }
		if left, right := pick(), pick(); len(left+right) < 24 && !slices.Contains(tokens, left+right) && (v.model != "gemma4" || !strings.Contains(left+right, "\n")) {
			add(gguf.TokenNormal, left+right)
			merges, parts = append(merges, left+" "+right), append(parts, left+right)
		}
	}
	return []gguf.Key{
		{Name: "general.name", Value: v.name}, {Name: "tokenizer.ggml.model", Value: v.model}, {Name: "tokenizer.ggml.pre", Value: v.pre},
		{Name: "tokenizer.ggml.tokens", Value: tokens}, {Name: "tokenizer.ggml.token_type", Value: kinds},
		{Name: "tokenizer.ggml.scores", Value: scores}, {Name: "tokenizer.ggml.merges", Value: merges},
		{Name: "tokenizer.ggml.bos_token_id", Value: uint32(1)}, {Name: "tokenizer.ggml.eos_token_id", Value: uint32(2)},
		{Name: "tokenizer.chat_template", Value: synth.ChatML},
	}, len(tokens)
}

// builder loads the least model that llama.cpp takes with this vocabulary.
func (v vocabulary) builder(t testing.TB) *Builder {
	t.Helper()
	const width = 32
	keys, size := v.keys(rand.New(rand.NewPCG(1, 2)))
	file := gguf.File{Metadata: append(keys, gguf.Key{Name: "general.architecture", Value: "llama"}, gguf.Key{Name: "llama.attention.layer_norm_rms_epsilon", Value: float32(1e-6)})}
	for name, n := range map[string]uint32{"block_count": 1, "context_length": 256, "embedding_length": width, "feed_forward_length": width, "attention.head_count": 1} {
		file.Metadata = append(file.Metadata, gguf.Key{Name: "llama." + name, Value: n})
	}
	add := func(names string, shape ...int) {
		for name := range strings.FieldsSeq(names) {
			tensor := gguf.Tensor{Name: name + ".weight", Type: llama.F32, Shape: shape}
			tensor.Fill = func(w io.Writer) error { _, err := w.Write(make([]byte, tensor.Size())); return err }
			file.Tensors = append(file.Tensors, tensor)
		}
	}
	add("token_embd", width, size)
	add("output_norm blk.0.attn_norm blk.0.ffn_norm", width)
	add("blk.0.attn_q blk.0.attn_k blk.0.attn_v blk.0.attn_output blk.0.ffn_gate blk.0.ffn_up blk.0.ffn_down", width, width)
	shards, err := gguf.Write(t.Context(), filepath.Join(t.TempDir(), "model.gguf"), file, nil)
	if err != nil {
		t.Fatal(err)
	}
	model, err := llama.LoadHollow(shards, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return NewBuilder("", model.Vocab, model.ChatTemplate(), base.GoTemplate{})
}

// hardText has spellings whole and in part, long runs, and stretches that repeat across several windows.
func hardText(random *rand.Rand, size int) string {
	atoms := slices.Concat(letters, letters, letters, controls[:len(controls)-1], []string{"\t", "\r\n", "\xff", "\xe4\xb8", "<think>", "<unused1>", "<unused12", "<|im_", "'s", "😀"})
	phrase := func(n int) (text string) {
		for range n {
			text += atoms[random.IntN(len(atoms))]
		}
		return text
	}
	var text strings.Builder
	for text.Len() < size {
		switch random.IntN(12) {
		case 0:
			unit := phrase(2 + random.IntN(2))
			text.WriteString(strings.Repeat(unit, random.IntN(2*windowStep/len(unit))))
		case 1, 2:
			text.WriteString(strings.Repeat(letters[random.IntN(len(letters))], random.IntN(1500)))
		case 3:
			text.WriteString(strings.Repeat(" ", random.IntN(700)) + controls[random.IntN(len(controls))] + strings.Repeat(" ", random.IntN(700)))
		case 4:
			text.WriteString(controls[len(controls)-1])
		default:
			text.WriteString(phrase(random.IntN(200)))
		}
	}
	return text.String()
}

// wholeCalls gives llama.cpp each piece between the cuts in one call.
func wholeCalls(vocab *llama.Vocab, text string, cuts []int) (tokens []llama.Token) {
	from, newline := 0, vocab.Tokenize(nil, "\n")
	for _, to := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(cuts, runCuts(text), []int{len(text)})))) {
		if led := vocab.Tokenize(nil, "\n"+text[from:to]); from > 0 && Shared(newline, led) == len(newline) {
			tokens = append(tokens, led[len(newline):]...)
		} else {
			tokens = vocab.Tokenize(tokens, text[from:to])
		}
		from = to
	}
	if bos, add := vocab.BOS(); add && (len(tokens) == 0 || tokens[0] != bos) {
		tokens = slices.Insert(tokens, 0, bos)
	}
	return tokens
}

func checkWindows(t *testing.T, b *Builder, seed uint64) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	text := hardText(random, 6*windowStep)
	var cuts []int
	for at := 0; seed%2 == 1 && at < len(text); cuts = append(cuts, at) {
		at = nextRun(text, at+random.IntN(3*windowStep))
	}
	want := wholeCalls(b.vocab, text, cuts)
	got, length, err := b.tokenize(t.Context(), text, slices.Values(cuts), math.MaxInt)
	if err != nil || length != len(want) || !slices.Equal(got, want) {
		t.Errorf("seed %d: %d tokens, want %d; the first %d are right; %v", seed, length, len(want), Shared(got, want), err)
	}
}

func FuzzWindowsGiveTheTokensOfOneCall(f *testing.F) {
	var builders []*Builder
	for i, v := range vocabularies {
		builders = append(builders, v.builder(f))
		for seed := range uint64(4) {
			f.Add(uint(i), seed+4*uint64(i))
		}
	}
	f.Fuzz(func(t *testing.T, vocabulary uint, seed uint64) {
		checkWindows(t, builders[vocabulary%uint(len(builders))], seed)
	})
}

func TestTextThatRepeatsGetsTheTokensOfOneCall(t *testing.T) {
	b := vocabularies[0].builder(t)
	for _, unit := range []string{"<a>", "b-", "a1", "a ", "ab-", "a" + strings.Repeat("\t", 300), "<s>"} {
		text := strings.Repeat(unit, 3*windowStep/len(unit))
		if p, err := b.Text(t.Context(), text, math.MaxInt); err != nil || !slices.Equal(p.Tokens, wholeCalls(b.vocab, text, nil)) {
			t.Errorf("%.10q: other tokens, or %v", unit, err)
		}
	}
}

func TestTokensPastThoseKeptAreCounted(t *testing.T) {
	b, text := vocabularies[0].builder(t), hardText(rand.New(rand.NewPCG(1, 1)), 3*windowStep)
	want := wholeCalls(b.vocab, text, nil)
	for _, keep := range []int{0, 1, len(want) / 2, len(want)} {
		if p, err := b.Text(t.Context(), text, keep); err != nil || p.Length != len(want) || !slices.Equal(p.Tokens, want[:keep]) {
			t.Errorf("kept %d of %d, want %d of %d; %v", len(p.Tokens), p.Length, keep, len(want), err)
		}
	}
}

func userSays(text string) chat.Request {
	return chat.Request{Messages: []base.Message{{Role: "user", Content: text}}}
}

func TestAnyNumberOfSpellingsInAMessageIsText(t *testing.T) {
	b := vocabularies[0].builder(t)
	p, err := b.Chat(t.Context(), userSays(strings.Repeat("<|endoftext|> ", 20_000)), math.MaxInt)
	if spelled := llama.Token(slices.Index(controls, "<|endoftext|>")); err != nil || p.Length < 20_000 || slices.Contains(p.Tokens, spelled) {
		t.Errorf("%d tokens, of which the special one is at %d; %v", p.Length, slices.Index(p.Tokens, spelled), err)
	}
}

// One call to llama.cpp would take many minutes.
func TestVeryManySpecialTokens(t *testing.T) {
	const n = 300_000
	if p, err := vocabularies[0].builder(t).Text(t.Context(), strings.Repeat("<|im_end|>", n), 0); err != nil || p.Length != 1+n {
		t.Errorf("%d tokens, %v", p.Length, err)
	}
}

// A fuse is a context that ends when it has been looked at so many times.
type fuse struct {
	context.Context
	looks int
	end   func()
}

func (f *fuse) Err() error {
	if f.looks--; f.looks == 0 {
		f.end()
	}
	return f.Context.Err()
}

func TestWorkEndsWithTheContext(t *testing.T) {
	b, gone, text := vocabularies[0].builder(t), errors.New("the client left"), strings.Repeat("a b ", 100*windowStep)
	after := func(looks int) *fuse {
		ctx, cancel := context.WithCancelCause(t.Context())
		return &fuse{ctx, looks, func() { cancel(gone) }}
	}
	for _, looks := range []int{1, 100} {
		if _, err := b.Text(after(looks), text, 0); !errors.Is(err, gone) {
			t.Errorf("a text: %v", err)
		}
		for _, content := range []string{text, strings.Repeat("<s>", 1000)} {
			if _, err := b.Chat(after(looks), userSays(content), 0); !errors.Is(err, gone) {
				t.Errorf("a conversation: %v", err)
			}
		}
	}
	p, err := b.Chat(t.Context(), userSays(text), math.MaxInt)
	if _, turn := p.Marks(after(100)); err != nil || turn != 0 {
		t.Errorf("the marks went on to token %d; %v", turn, err)
	}
}
