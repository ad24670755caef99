package grammar

import (
	"slices"
	"unicode"
)

// syntax has the rules of JSON itself. A surrogate pair is one character, as
// minLength counts them. Whitespace and digits are bounded so that a model cannot run on in them.
type syntax struct {
	ws, comma, colon, char, stringEnd, value phrase
	scalars                                  map[string]phrase // by type, but for strings
}

var quote = literal(`"`)

func newSyntax(g *Grammar) (s syntax) {
	s.ws = g.add(nil, literal(" "), seq(literal("\n"), repeat(g.oneOf(" \t"), 0, 40)))
	s.comma = g.add(seq(literal(","), s.ws))
	s.colon = seq(literal(":"), optional(literal(" ")))

	digit := between('0', '9')
	hex, d := g.add(digit, between('a', 'f'), between('A', 'F')), g.oneOf("dD")
	code := g.add(
		seq(g.oneOf("0123456789abcefABCEF"), hex, hex, hex),
		seq(d, between('0', '7'), hex, hex),
		seq(d, g.oneOf("89abAB"), hex, hex, literal(`\u`), d, g.oneOf("cdefCDEF"), hex, hex))
	escape := g.add(g.oneOf(`"\/bfnrt`), seq(literal("u"), code))
	s.char = g.add(append(unescaped(nil), seq(literal(`\`), escape))...)
	s.stringEnd = g.add(seq(many(s.char), quote))

	integer := g.add(seq(optional(literal("-")), g.add(literal("0"), seq(between('1', '9'), repeat(digit, 0, 18)))))
	fraction := g.add(seq(literal("."), repeat(digit, 1, 18)))
	exponent := g.add(seq(g.oneOf("eE"), optional(g.oneOf("-+")), repeat(digit, 1, 2)))
	number := g.add(seq(integer, optional(fraction), optional(exponent)))
	boolean, null := g.add(literal("true"), literal("false")), literal("null")
	s.scalars = map[string]phrase{"integer": integer, "number": number, "boolean": boolean, "null": null}

	s.value = g.declare()
	list := func(opening string, element phrase, closing string) phrase {
		elements := g.add(seq(element, many(g.add(seq(s.comma, element))), s.ws))
		return seq(literal(opening), s.ws, optional(elements), literal(closing))
	}
	text := seq(quote, s.stringEnd)
	g.define(s.value, list("{", seq(text, s.colon, s.value), "}"), list("[", s.value, "]"), text, number, boolean, null)
	return s
}

// unescaped returns alternatives for the characters that a string may hold as they are, other than except.
func unescaped(except []rune) (choices []phrase) {
	gaps := append([]rune{'"', '\\', unicode.MaxRune + 1}, except...)
	slices.Sort(gaps)
	from := ' '
	for _, gap := range gaps {
		choices, from = append(choices, characters(from, gap-1)...), gap+1
	}
	return choices
}
