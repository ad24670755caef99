package console

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
)

func TestKeyboard(t *testing.T) {
	long := strings.Repeat("字", 100_000)
	for _, c := range []struct{ typed, keys, message string }{
		{"a\x1b[A\x1b[2~b\r", "a\x1b[A\x1b[2~b\r", ""},
		{"a" + pasteStart + "東京" + pasteEnd + "b", "a東京b", ""},
		{"\x1b" + pasteStart + "a\r\n\tb\r\x04" + pasteEnd + "!", "[paste 1: 6 characters]!", "a\n\tb\n\x04!"},
		{pasteStart + long + pasteEnd, "[paste 1: 100000 characters]", long},
		{pasteStart + "no end\x03a", "\x03a", ""},
	} {
		k := newKeyboard(iotest.OneByteReader(strings.NewReader(c.typed)))
		keys, err := io.ReadAll(k)
		if err != nil || string(keys) != c.keys || c.message != "" && k.expand(c.keys) != c.message {
			t.Errorf("%.40q gave the keys %.40q and the message %.40q, %v", c.typed, keys, k.expand(string(keys)), err)
		}
	}
}

func FuzzKeyboard(f *testing.F) {
	f.Add("one\r\ntwo\x1b[201")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, pasteEnd) || strings.ContainsRune(text, ctrlC) {
			return
		}
		k := newKeyboard(strings.NewReader(pasteStart + text + pasteEnd))
		keys, _ := io.ReadAll(k)
		if strings.ContainsFunc(string(keys), unicode.IsControl) || k.expand(string(keys)) != UnixLines(text) {
			t.Fatalf("keys %q", keys)
		}
	})
}

func TestInert(t *testing.T) {
	if got, want := Inert("a\x1b]52;c\a\u009b2J\r\n\t東🙂"), `a\x1b]52;c\x07\x9b2J`+"\n\t東🙂"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
