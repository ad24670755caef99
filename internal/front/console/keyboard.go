package console

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
	ctrlC                = 3
	longestInlinePaste   = 500 // bytes; the editor redraws the line for each
)

// A keyboard passes keys on, and keeps what is pasted from acting as keys. A
// paste that is long or has several lines stands in the line as a label.
type keyboard struct {
	in *bufio.Reader

	mu      sync.Mutex
	pressed bytes.Buffer
	pastes  []string // a label, its text, the next label...
}

func newKeyboard(in io.Reader) *keyboard { return &keyboard{in: bufio.NewReader(in)} }

func (k *keyboard) Read(p []byte) (int, error) {
	for {
		k.mu.Lock()
		n, _ := k.pressed.Read(p)
		k.mu.Unlock()
		if n > 0 || len(p) == 0 {
			return n, nil
		}
		if err := k.next(); err != nil {
			return 0, err
		}
	}
}

func (k *keyboard) press(keys string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pressed.WriteString(keys)
}

// next reads one byte, or as many as it takes to tell a key from a paste.
func (k *keyboard) next() error {
	var seen []byte
	for string(seen) != pasteStart {
		b, err := k.in.ReadByte()
		if err != nil {
			return err
		}
		if len(seen) > 0 && b == pasteStart[0] { // a lone Escape came first
			seen = seen[:0]
		}
		if seen = append(seen, b); !strings.HasPrefix(pasteStart, string(seen)) {
			k.press(string(seen))
			return nil
		}
	}
	var text []byte
	for !bytes.HasSuffix(text, []byte(pasteEnd)) {
		b, err := k.in.ReadByte()
		if err != nil {
			return err
		}
		if b == ctrlC { // the way out of a paste whose end was lost
			k.press(string(b))
			return nil
		}
		text = append(text, b)
	}
	k.press(k.label(UnixLines(strings.TrimSuffix(string(text), pasteEnd))))
	return nil
}

func (k *keyboard) label(text string) string {
	if len(text) <= longestInlinePaste && !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	label := fmt.Sprintf("[paste %d: %d characters]", len(k.pastes)/2+1, utf8.RuneCountInString(text))
	k.pastes = append(k.pastes, label, text)
	return label
}

// expand puts each paste in the place of its label.
func (k *keyboard) expand(line string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return strings.NewReplacer(k.pastes...).Replace(line)
}
