package sandbox

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// A segment is a run of text, or the tokens of one {{ }} or {% %} tag.
type segment struct {
	kind   byte // 0 for text, else the second character of the tag
	line   int
	text   string
	tokens []string
}

var (
	tagStart = regexp.MustCompile(`\{[{%#][-+]?`)
	rawEnd   = regexp.MustCompile(`\{%[-+]?\s*endraw\s*[-+]?%\}`)
	token    = regexp.MustCompile(`^(?s:[A-Za-z_]\w*|\d+(?:\.\d+)?|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\*\*|//|[=!<>]=|[-+*/%~<>=|.,:()\[\]{}])`)
)

// lex splits a template and applies Jinja's whitespace control.
func lex(source string) ([]segment, error) {
	rest := strings.ReplaceAll(strings.TrimPrefix(source, "\uFEFF"), "\r\n", "\n")
	rest = strings.TrimSuffix(rest, "\n")
	var segments []segment
	line, atLineStart, nextTag := 1, true, tagStart
	for rest != "" {
		at := nextTag.FindStringIndex(rest)
		if at == nil {
			return append(segments, segment{line: line, text: rest}), nil
		}
		text, tag := rest[:at[0]], rest[at[0]:]
		opener := tagStart.FindString(tag)
		kind := opener[1]
		line += strings.Count(text, "\n")
		if opener[2:] == "-" {
			text = strings.TrimRightFunc(text, unicode.IsSpace)
		} else if opener[2:] == "" && kind != '{' {
			if bare := strings.TrimRight(text, " \t"); strings.HasSuffix(bare, "\n") || bare == "" && atLineStart {
				text = bare
			}
		}
		if text != "" {
			segments = append(segments, segment{line: line, text: text})
		}

		tokens, control, after, err := lexTag(kind, tag[len(opener):])
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		switch statement := string(kind) + strings.Join(tokens, " "); {
		case statement == "%raw":
			nextTag = rawEnd
		case statement == "%endraw":
			nextTag = tagStart
		case kind != '#':
			segments = append(segments, segment{kind: kind, line: line, tokens: tokens})
		}
		if control == "-" {
			after = strings.TrimLeftFunc(after, unicode.IsSpace)
		} else if control == "" && kind != '{' {
			after = strings.TrimPrefix(after, "\n")
		}
		used := tag[:len(tag)-len(after)]
		line += strings.Count(used, "\n")
		atLineStart, rest = strings.HasSuffix(used, "\n"), after
	}
	return segments, nil
}

// lexTag reads to the end of a tag. control is the "-" or "+" before its closer.
func lexTag(kind byte, s string) (tokens []string, control, rest string, err error) {
	closer := map[byte]string{'{': "}}", '%': "%}", '#': "#}"}[kind]
	if kind == '#' {
		comment, rest, closed := strings.Cut(s, closer)
		if !closed {
			return nil, "", "", errors.New("unclosed comment")
		}
		if strings.HasSuffix(comment, "-") {
			control = "-"
		}
		return nil, control, rest, nil
	}
	for braces := 0; len(tokens) <= maxTagTokens; {
		s = strings.TrimLeftFunc(s, unicode.IsSpace)
		for _, control := range []string{"", "-", "+"} {
			if rest, ok := strings.CutPrefix(s, control+closer); ok && braces == 0 {
				return tokens, control, rest, nil
			}
		}
		t := token.FindString(s)
		switch t {
		case "":
			return nil, "", "", fmt.Errorf("expected %s at %.20q", closer, s)
		case "{":
			braces++
		case "}":
			braces--
		}
		tokens, s = append(tokens, t), s[len(t):]
	}
	return nil, "", "", limitf("a tag has more than %d tokens", maxTagTokens)
}

// Unquote decodes the escapes between the quotes of a Python string.
func Unquote(s string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, `\`)
		b.WriteString(before)
		if !found {
			return b.String()
		}
		quote := byte('"')
		if strings.HasPrefix(after, "'") {
			quote = '\''
		}
		r, _, tail, err := strconv.UnquoteChar(s[len(before):], quote)
		if err != nil { // Python keeps an unknown escape
			r, tail = '\\', after
		}
		b.WriteRune(r)
		s = tail
	}
}
