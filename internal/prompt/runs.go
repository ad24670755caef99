package prompt

import "unicode"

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
		next := kind // a mark extends a run of any kind
		switch {
		case unicode.IsLetter(r):
			next = unicode.Letter
		case unicode.IsNumber(r):
			next = unicode.Number
		case !unicode.IsMark(r):
			next = nil
		}
		if next != kind {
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
