package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bigmoe/bigmoe/internal/console"
	"github.com/bigmoe/bigmoe/internal/size"
)

const maxText = 16 * size.MiB

// readText returns the text of a file, or of standard input for "-", without
// what editors add: a byte order mark, carriage returns and the last newline.
func (a *app) readText(path string) (string, error) {
	source, name := a.stdin, "standard input"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		source, name = file, path
	}
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxText+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("read %s: %w", name, err)
	case len(data) > maxText:
		return "", fmt.Errorf("%s is larger than the limit of %s", name, size.Format(maxText))
	case !utf8.Valid(data) || strings.ContainsRune(string(data), 0):
		return "", fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", name)
	}
	return strings.TrimSuffix(console.UnixLines(string(data)), "\n"), nil
}
