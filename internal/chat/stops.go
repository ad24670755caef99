package chat

import "strings"

// stops finds stop strings in text that comes in pieces, in time that does not depend on their length.
type stops struct {
	each []stopString
	held string // the end of the text so far, which could be the start of one
}

// A stopString is matched as Knuth, Morris and Pratt do.
type stopString struct {
	text    string
	matched int
	borders []int // for each prefix reached, the length of the longest shorter one that it ends with
}

func newStops(texts []string) (s stops) {
	for _, text := range texts {
		if text != "" {
			s.each = append(s.each, stopString{text: strings.ToValidUTF8(text, "\uFFFD"), borders: []int{0}})
		}
	}
	return s
}

// advance returns how much matches once b follows a match of n bytes.
func (s *stopString) advance(n int, b byte) int {
	for n > 0 && s.text[n] != b {
		n = s.borders[n-1]
	}
	if s.text[n] == b {
		n++
	}
	return n
}

func (s *stopString) feed(b byte) {
	s.matched = s.advance(s.matched, b)
	if n := len(s.borders); n < s.matched {
		s.borders = append(s.borders, s.advance(s.borders[n-1], s.text[n]))
	}
}

// feed returns the text that is now known to precede any stop string, and the
// one that ends first, if one did. Of two that end together it is the longer.
func (s *stops) feed(text string) (free, stop string) {
	before, read := s.held, 0
	for ; read < len(text) && stop == ""; read++ {
		s.held = ""
		for i := range s.each {
			one := &s.each[i]
			if one.feed(text[read]); one.matched == len(one.text) && one.matched > len(stop) {
				stop = one.text
			} else if one.matched > len(s.held) {
				s.held = one.text[:one.matched]
			}
		}
	}
	if stop != "" {
		s.held = ""
	}
	n := len(before) + read - len(s.held) - len(stop)
	return before[:min(n, len(before))] + text[:max(n-len(before), 0)], stop
}

// release gives up waiting, and returns what was held.
func (s *stops) release() (held string) {
	for i := range s.each {
		s.each[i].matched = 0
	}
	held, s.held = s.held, ""
	return held
}
