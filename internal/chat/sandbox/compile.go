package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
)

// A compiler turns segments into closures. After its first error it reads nothing.
type compiler struct {
	segments []segment
	tokens   []string // left of the present tag
	line     int
	depth    int
	err      error

	scope      *scope
	references []*reference
	literals   []value
}

func compile(segments []segment) (*Template, error) {
	c := compiler{segments: segments}
	top := c.openScope()
	body, _ := c.block()
	if c.err != nil {
		return nil, c.err
	}
	for _, r := range c.references {
		r.resolve()
	}
	return &Template{body, top, c.literals}, nil
}

func (c *compiler) openScope() *scope {
	c.scope = &scope{parent: c.scope, slots: map[string]int{}}
	return c.scope
}

func (c *compiler) closeScope() { c.scope = c.scope.parent }

func (c *compiler) fail(err error) {
	if c.err == nil {
		c.err = fmt.Errorf("line %d: %w", c.line, err)
	}
	c.tokens, c.segments = nil, nil
}

func (c *compiler) unexpected() {
	if len(c.tokens) == 0 {
		c.fail(fmt.Errorf("the tag ends too soon"))
		return
	}
	c.fail(fmt.Errorf("unexpected %.20q", c.tokens[0]))
}

func (c *compiler) peek(n int) string {
	if n < len(c.tokens) {
		return c.tokens[n]
	}
	return ""
}

func (c *compiler) at(tokens ...string) bool { return slices.Contains(tokens, c.peek(0)) }

func (c *compiler) next() string {
	t := c.peek(0)
	c.tokens = c.tokens[min(1, len(c.tokens)):]
	return t
}

func (c *compiler) accept(t string) bool { return c.at(t) && c.next() == t }

func (c *compiler) expect(t string) {
	if !c.accept(t) {
		c.unexpected()
	}
}

func startsWithAny(token, chars string) bool {
	return token != "" && strings.IndexByte(chars, token[0]) >= 0
}

const (
	digits  = "0123456789"
	letters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

func (c *compiler) name() string {
	if t := c.peek(0); !startsWithAny(t, letters) || strings.HasPrefix(t, "__") {
		c.unexpected()
	}
	return c.next()
}

func (c *compiler) endTag() {
	if len(c.tokens) > 0 {
		c.unexpected()
	}
}

// cost is the steps that the rest of the tag takes, apart from those that depend on its values.
func (c *compiler) cost() int { return 1 + len(c.tokens)/4 }

func (c *compiler) literal(s string) expression {
	i := len(c.literals)
	c.literals = append(c.literals, jinja.NewString(s))
	return func(f *frame) value { return f.literals[i] }
}

// list reads items, each followed by a comma or the closer.
func (c *compiler) list(closer string, item func()) {
	for c.err == nil && !c.accept(closer) {
		if item(); !c.at(closer) {
			c.expect(",")
		}
	}
}
