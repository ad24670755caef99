// Package console shows progress and untrusted text on a terminal.
package console

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// IsTerminal reports whether stream is a terminal, or a Spool for one.
func IsTerminal(stream any) bool {
	if spool, ok := stream.(*Spool); ok {
		stream = spool.out
	}
	f, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(f.Fd()))
}

// Inert spells out the characters that a terminal would obey instead of show.
func Inert(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '\r': // as part of a line ending it adds nothing, and alone it overwrites the line
		case unicode.IsControl(r) && r != '\n' && r != '\t':
			fmt.Fprintf(&out, `\x%02x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Write writes a model's text: inert on a terminal, and as it is to a file or a pipe.
func Write(w io.Writer, text string) error {
	if IsTerminal(w) {
		text = Inert(text)
	}
	_, err := io.WriteString(w, text)
	return err
}

// WriteAside is Write for text that is not the answer, which a terminal shows dimmed.
func WriteAside(w io.Writer, text string) error {
	if IsTerminal(w) && os.Getenv("NO_COLOR") == "" {
		_, err := io.WriteString(w, "\x1b[2m"+Inert(text)+"\x1b[22m")
		return err
	}
	return Write(w, text)
}

// UnixLines ends every line of text with a line feed alone.
func UnixLines(text string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
}
