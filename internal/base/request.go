package base

import (
	"errors"
	"fmt"
)

// Structured reports whether the answer must be JSON.
func (r Request) Structured() bool { return r.JSON || r.Schema != nil }

// Check returns an error if no model could serve the request's settings.
func (r Request) Check() error {
	switch {
	case len(r.Messages) > 0 && r.Prompt != "":
		return errors.New("a request has messages or a raw prompt, not both")
	case len(r.Tokens) > 0 && (len(r.Messages) > 0 || r.Prompt != ""):
		return errors.New("a request with tokens cannot also have messages or a raw prompt")
	case len(r.Messages) == 0 && len(r.Tools) > 0:
		return errors.New("tools need messages, not a raw prompt")
	case r.MaxTokens < 0:
		return fmt.Errorf("the most tokens to generate cannot be %d", r.MaxTokens)
	case r.Structured() && (len(r.Tools) > 0 || r.IgnoreEnd):
		return errors.New("JSON output cannot be combined with tools or with ignoring the end")
	case r.Sampling != nil:
		return r.Sampling.Check()
	}
	return nil
}
