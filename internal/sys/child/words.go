package child

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"
)

// lastWords keeps the start of a child's standard error, where a crash's cause comes before its traceback.
type lastWords struct{ text []byte }

func (w *lastWords) Write(p []byte) (int, error) {
	const most = 1000
	w.text = append(w.text, p[:min(len(p), most-len(w.text))]...)
	return len(p), nil
}

// or returns the words as one line that is safe to print, or else silence.
func (w *lastWords) or(silence string) string {
	traceback := regexp.MustCompile(`(?ms)^(PC=|goroutine \d|\[signal ).*`)
	text := traceback.ReplaceAllString(strings.ToValidUTF8(string(w.text), "?"), "")
	var lines []string
	for line := range strings.Lines(text) {
		if words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || unicode.IsControl(r) }); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return cmp.Or(strings.Join(lines, "; "), silence)
}
