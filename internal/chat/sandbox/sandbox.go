// Package sandbox runs an untrusted Jinja template within caps on time and memory.
//
// The evaluator, ardanlabs/jinja, has no limits and cannot be interrupted, and
// a Go stack overflow cannot be recovered from. So Compile rewrites the
// template to call a guard wherever it reads a variable, loops, calls or makes
// a value, and the guards end the rendering with an error. A watchdog was
// rejected because it cannot stop a goroutine, and a child process because a
// library has no executable of its own to start.
//
// Values are checked once, when they are made. That is enough because only
// namespaces can grow and nothing may contain one, so no value holds a cycle.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/ardanlabs/jinja"
)

const (
	maxSource    = 256 << 10
	maxTagTokens = 1000
	maxDepth     = 64 // of blocks, of calls and of data
	maxValueText = 32 << 20
	maxItems     = 1 << 18 // in one value, at all depths
	itemBytes    = 48      // the cost of one item of a list or mapping

	// Real templates scan the history once for every turn, hence the part that grows with the input.
	baseTime    = 5 * time.Second
	timePerItem = time.Millisecond
	maxTime     = 30 * time.Second

	// All that one rendering may allocate. Real templates copy each message
	// several times, hence the part that grows with the input.
	baseBudget     = 128 << 20
	budgetPerInput = 16
)

var (
	// ErrLimit is wrapped by the error of anything that goes past a cap.
	ErrLimit = errors.New("limit exceeded")
	// ErrInput is wrapped too if the variables alone are past it.
	ErrInput = errors.New("the conversation is too large")
)

func limitf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrLimit, fmt.Sprintf(format, args...))
}

// Raised is the error of a template that called raise_exception.
type Raised struct{ Message string }

func (e *Raised) Error() string { return e.Message }

// Template is a compiled template. It is safe for concurrent use.
type Template struct {
	code     *jinja.Template
	literals []jinja.Value
}

// Compile reads a template as transformers does: with trim_blocks and
// lstrip_blocks, and with lists and mappings that cannot be added to.
func Compile(source string) (*Template, error) {
	if len(source) > maxSource {
		return nil, limitf("the template has %d bytes, more than %d", len(source), maxSource)
	}
	segments, err := lex(source)
	if err != nil {
		return nil, err
	}
	guarded, literals, err := rewrite(segments)
	if err != nil {
		return nil, err
	}
	code, err := jinja.Compile(guarded)
	if err != nil {
		return nil, err
	}
	return &Template{code, literals}, nil
}

// MapLiterals returns the template with f applied to its own text and to each of its string literals.
func (t *Template) MapLiterals(f func(string) string) *Template {
	literals := make([]jinja.Value, len(t.literals))
	for i, s := range t.literals {
		literals[i] = jinja.NewString(f(s.AsString()))
	}
	return &Template{t.code, literals}
}

// Render runs the template on the calling goroutine. strftime_now reads now.
func (t *Template) Render(ctx context.Context, vars map[string]jinja.Value, now time.Time) (text string, err error) {
	defer func() {
		if p := recover(); p != nil { // the evaluator panics on some ill-typed arguments
			text, err = "", fmt.Errorf("evaluating the template: %v", p)
		}
	}()

	g := &guard{now: now, budget: baseBudget, namespaces: map[*jinja.Dict]bool{}}
	allowed := baseTime
	for _, v := range vars {
		s, err := g.measure(v)
		if err != nil {
			return "", fmt.Errorf("%w: %w", ErrInput, err)
		}
		g.budget += budgetPerInput * s.bytes()
		allowed = min(allowed+time.Duration(s.items)*timePerItem, maxTime)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, allowed, limitf("rendering took more than %v", allowed.Round(time.Second)))
	defer cancel()
	g.ctx = ctx

	scope := g.functions()
	scope["__literals"] = jinja.NewList(t.literals)
	maps.Copy(scope, vars)
	text, err = t.code.RenderValues(scope)
	if len(text) > maxValueText {
		return "", limitf("the rendering has more than %d MiB", maxValueText>>20)
	}
	return text, err
}
