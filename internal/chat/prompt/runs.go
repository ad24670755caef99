package prompt

import (
	"unicode"
	"unicode/utf8"
)

// For gpt-oss, DeepSeek and others, llama.cpp finds words with std::regex, which
// recurses for each character when built with most versions of GCC. A word of
// about 26,000 overflows a stack of 8 MiB: github.com/ggml-org/llama.cpp/issues/27783.
const maxRun = 8192

// runCuts returns offsets that leave no piece of text with maxRun letters, digits
// or other characters in a row. Each is deep inside its run, away from the special
// token that may border it.
func runCuts(text string) (offsets []int) {
	var kind *unicode.RangeTable
	var length, middle int
	for i, r := range text {
		if next := kindOf(r, kind); next != kind {
			kind, length = next, 0
		}
		switch length {
		case maxRun - 1:
			offsets, length = append(offsets, middle), length-maxRun/2
		case maxRun / 2:
			middle = i
		}
		length++
	}
	return offsets
}

// kindOf returns the kind of run that r belongs to after one of the previous kind.
func kindOf(r rune, previous *unicode.RangeTable) *unicode.RangeTable {
	switch {
	case unicode.IsLetter(r):
		return unicode.Letter
	case unicode.IsNumber(r):
		return unicode.Number
	case unicode.IsMark(r): // it extends a run of any kind
		return previous
	}
	return nil
}

// nextRun returns the start of a run soon after offset, or the end of text.
func nextRun(text string, offset int) int {
	for offset < len(text) && !utf8.RuneStart(text[offset]) {
		offset++
	}
	kind := unicode.Mark // not known yet
	for i, r := range text[min(offset, len(text)):] {
		next := kindOf(r, kind)
		if next != kind && kind != unicode.Mark {
			return offset + i
		}
		kind = next
	}
	return len(text)
}
