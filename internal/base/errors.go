package base

import (
	"errors"
	"fmt"

	"github.com/bigmoe/bigmoe/internal/base/size"
)

// RequestError is the caller's fault: the request is malformed, has tools that
// the model cannot call, or was refused by the template's raise_exception.
type RequestError struct{ Err error }

func (e *RequestError) Error() string { return e.Err.Error() }
func (e *RequestError) Unwrap() error { return e.Err }

// MemoryError reports that no plan fits.
type MemoryError struct {
	Need, Have int64
	Detail     string
}

func (e *MemoryError) Error() string {
	return fmt.Sprintf("not enough memory: this needs at least %s and may use %s (%s)", size.Format(e.Need), size.Format(e.Have), e.Detail)
}

// TooLongError is a RequestError's cause when a prompt leaves no room for an answer.
type TooLongError struct {
	Tokens, Context int
	Bound           ContextBound
}

func (e *TooLongError) Error() string {
	return fmt.Sprintf("the prompt is too long: it has %d tokens and the context holds %d, answer included; shorten it%s", e.Tokens, e.Context, e.Bound.Remedy())
}

// ErrClosed is returned by a model that has been closed.
var ErrClosed = errors.New("the model is closed")
