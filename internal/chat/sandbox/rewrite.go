package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
)

// A rewriter copies a template's tags with calls to the guards, whose names
// start with "__", put in. Text and strings move to a table, so the evaluator
// parses nothing that was not understood here.
type rewriter struct {
	tokens   []string
	literals []jinja.Value
	blocks   int
	err      error
}

func rewrite(segments []segment) (string, []jinja.Value, error) {
	var r rewriter
	var out strings.Builder
	line := 1
	for _, s := range segments {
		// The evaluator trims this away, and its errors name the true line.
		out.WriteString(" " + strings.Repeat("\n", s.line-line))
		line, r.tokens = s.line, s.tokens
		switch s.kind {
		case '{':
			out.WriteString("{{- __print(" + r.expression() + ") -}}")
		case '%':
			out.WriteString("{%- " + r.statement() + " -%}")
		default:
			out.WriteString("{{- __print(" + r.literal(s.text) + ") -}}")
		}
		if len(r.tokens) > 0 {
			r.unexpected()
		}
		if r.err != nil {
			return "", nil, fmt.Errorf("line %d: %w", line, r.err)
		}
	}
	return out.String(), r.literals, nil
}

func (r *rewriter) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.tokens = nil
}

func (r *rewriter) unexpected() {
	if len(r.tokens) == 0 {
		r.fail(fmt.Errorf("the tag ends too soon"))
		return
	}
	r.fail(fmt.Errorf("unexpected %.20q", r.tokens[0]))
}

func (r *rewriter) peek(n int) string {
	if n < len(r.tokens) {
		return r.tokens[n]
	}
	return ""
}

func (r *rewriter) at(tokens ...string) bool { return slices.Contains(tokens, r.peek(0)) }

func (r *rewriter) next() string {
	t := r.peek(0)
	r.tokens = r.tokens[min(1, len(r.tokens)):]
	return t
}

func (r *rewriter) accept(t string) bool { return r.at(t) && r.next() == t }

func (r *rewriter) expect(t string) {
	if !r.accept(t) {
		r.unexpected()
	}
}

func startsWithAny(token, chars string) bool {
	return token != "" && strings.IndexByte(chars, token[0]) >= 0
}

const (
	digits  = "0123456789"
	letters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

func (r *rewriter) name() string {
	if t := r.peek(0); !startsWithAny(t, letters) || strings.HasPrefix(t, "__") {
		r.unexpected()
	}
	return r.next()
}

func (r *rewriter) literal(s string) string {
	r.literals = append(r.literals, jinja.NewString(s))
	return fmt.Sprintf("__literals[%d]", len(r.literals)-1)
}

// list reads items, each followed by a comma or the closer.
func (r *rewriter) list(closer string, item func() string) string {
	var items []string
	for r.err == nil && !r.accept(closer) {
		items = append(items, item())
		if !r.at(closer) {
			r.expect(",")
		}
	}
	return strings.Join(items, ",")
}

func (r *rewriter) open() {
	if r.blocks++; r.blocks > maxDepth {
		r.fail(limitf("blocks nest more than %d deep", maxDepth))
	}
}

func (r *rewriter) statement() string {
	switch keyword := r.name(); keyword {
	case "if":
		r.open()
		return "if " + r.expression()
	case "elif":
		return "elif " + r.expression()
	case "for":
		r.open()
		return r.forLoop()
	case "set":
		return r.set()
	case "macro":
		r.open()
		name := r.name()
		r.expect("(")
		return "macro " + name + "(" + r.list(")", r.parameter) + ")"
	case "generation":
		r.open()
		return keyword
	case "endif", "endfor", "endset", "endmacro", "endgeneration":
		r.blocks--
		return keyword
	case "else", "break", "continue":
		return keyword
	default:
		r.fail(fmt.Errorf("the statement %q is not supported", keyword))
		return ""
	}
}

func (r *rewriter) forLoop() string {
	names, second := r.name(), ""
	if r.accept(",") {
		second = r.name()
		names += "," + second
	}
	r.expect("in")
	s := "for " + names + " in __iterate(" + r.operations() + ")"
	switch {
	case !r.accept("if"):
	case second == "":
		s += " if __tick(" + r.expression() + ")"
	default: // in the condition, the evaluator binds the whole pair to the second name
		s = fmt.Sprintf("macro __keep(%s) -%%} {{- 1 if %s -}} {%%- endmacro -%%} {%%- %s if __call(__keep,%s[0],%[4]s[1])",
			names, r.expression(), s, second)
	}
	return s + " -%} {%- set __ = __tick(0)"
}

func (r *rewriter) set() string {
	name := r.name()
	switch {
	case r.accept("."):
		field := r.name()
		r.expect("=")
		return fmt.Sprintf("set %s.%s = __store(%[1]s,%[3]s)", name, field, r.expression())
	case r.accept("="):
		return "set " + name + " = " + r.expression()
	}
	r.open()
	return "set " + name
}

func (r *rewriter) parameter() string {
	name := r.name()
	if r.accept("=") {
		return name + "=" + r.expression()
	}
	return name
}

func (r *rewriter) argument() string {
	if r.peek(1) == "=" {
		return r.parameter()
	}
	return r.expression()
}

func (r *rewriter) expression() string {
	s := r.operations()
	if r.accept("if") {
		s += " if " + r.operations()
		if r.accept("else") {
			s += " else " + r.expression()
		}
	}
	return s
}

// operations reads the operators that make no new value. They are copied in
// order, which leaves their precedence to the evaluator.
func (r *rewriter) operations() string {
	var s string
	for {
		for r.accept("not") {
			s += "not "
		}
		s += r.sum()
		for r.accept("is") {
			s += " is "
			if r.accept("not") {
				s += "not "
			}
			s += r.name()
			if r.accept("(") {
				s += "(" + r.list(")", r.expression) + ")"
			} else if startsWithAny(r.peek(0), digits+`'"`) {
				s += "(" + r.atom() + ")"
			}
		}
		if r.at("not") && r.peek(1) == "in" {
			s += " " + r.next()
		}
		if !r.at("and", "or", "in", "==", "!=", "<", ">", "<=", ">=") {
			return s
		}
		s += " " + r.next() + " "
	}
}

// sum charges for each operand before it is copied.
func (r *rewriter) sum() string {
	s := r.concatenation()
	if !r.at("+", "-") {
		return s
	}
	s = "__made(" + s + ")"
	for r.at("+", "-") {
		s += " " + r.next() + " __made(" + r.concatenation() + ")"
	}
	return "__check(" + s + ")"
}

func (r *rewriter) concatenation() string {
	s := r.product()
	if !r.at("~") {
		return s
	}
	s = "__print(" + s + ")"
	for r.accept("~") {
		s += " ~ __print(" + r.product() + ")"
	}
	return "__check(" + s + ")"
}

func (r *rewriter) product() string {
	s := r.power()
	for r.at("*", "/", "//", "%") {
		if op := r.next(); op == "*" {
			s = "__times(" + s + "," + r.power() + ")"
		} else {
			s += " " + op + " " + r.power()
		}
	}
	return s
}

func (r *rewriter) power() string {
	var s string
	for r.at("-", "+") {
		s += r.next() + " "
	}
	s += r.postfixes(r.atom())
	if r.accept("**") {
		s += " ** " + r.power()
	}
	return s
}

func (r *rewriter) atom() string {
	switch t := r.peek(0); {
	case startsWithAny(t, `'"`):
		var s string
		for startsWithAny(r.peek(0), `'"`) {
			t = r.next()
			s += Unquote(t[1 : len(t)-1])
		}
		return r.literal(s)
	case startsWithAny(t, digits), r.at("true", "True", "false", "False", "none", "None"):
		return r.next()
	case r.accept("["):
		return "__made([" + r.list("]", r.expression) + "])"
	case r.accept("{"):
		return "__made({" + r.list("}", func() string {
			key := r.expression()
			r.expect(":")
			return "__print(" + key + "):" + r.expression()
		}) + "})"
	case r.accept("("):
		if r.accept(")") {
			return "[]"
		}
		first := r.expression()
		if r.accept(")") {
			return "(" + first + ")"
		}
		r.expect(",")
		return "__made([" + first + "," + r.list(")", r.expression) + "])"
	}
	return "__tick(" + r.name() + ")"
}

func (r *rewriter) postfixes(s string) string {
	for {
		switch {
		case r.accept("."):
			s = r.attribute(s)
		case r.accept("["):
			s = r.subscript(s)
		case r.accept("("):
			s = "__call(" + s + "," + r.list(")", r.argument) + ")"
		case r.accept("|"):
			name, arguments := r.name(), ""
			if r.accept("(") {
				arguments = r.list(")", r.argument)
			}
			// The evaluator keeps its filters in variables with this prefix.
			s = fmt.Sprintf("__filter('%s',__filter_%[1]s,%s,%s)", name, s, arguments)
		default:
			return s
		}
	}
}

func (r *rewriter) attribute(s string) string {
	if startsWithAny(r.peek(0), digits) {
		return s + "[" + strings.ReplaceAll(r.next(), ".", "][") + "]"
	}
	name := r.name()
	if slices.Contains(guardedMethods, name) || r.at("(") && slices.Contains(mappingMethods, name) {
		return fmt.Sprintf("__method('%s',__receiver(%s).%[1]s)", name, s)
	}
	return s + "." + name
}

func (r *rewriter) subscript(s string) string {
	var parts []string
	for more := true; more; more = len(parts) < 3 && r.accept(":") {
		if r.at(":", "]") {
			parts = append(parts, "none")
		} else {
			parts = append(parts, r.expression())
		}
	}
	r.expect("]")
	if len(parts) == 1 {
		return s + "[" + parts[0] + "]"
	}
	return "__slice(" + s + "," + strings.Join(parts, ",") + ")"
}
