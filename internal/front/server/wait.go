package server

import (
	"context"

	"github.com/bigmoe/bigmoe"
)

// A request in the model's line keeps its messages, their rendered text and its tokens, which can
// be ten times its body. One that finds no room for those waits before the line, as just its body.

// promptCost returns how much of promptRoom a body's prompt needs. One that is alone always fits.
func promptCost(body []byte, tokens int) int64 {
	const perToken, perObject = 8, 256 // with the slack of growing slices, and a template's markup
	kept := 2*len(body) + perToken*tokens + perObject*measure(body).objects
	return int64(min(max(0, kept-max(len(body), smallBody)), promptRoom))
}

// makeRoom returns when the request may have its prompt made, and the bytes of s.prompts that it then holds.
func (s *Server) makeRoom(ctx context.Context, x *exchange) (held int64, err error) {
	defer x.body.forget()
	plan := x.info.Plan
	if cost := promptCost(x.body.json, min(len(x.body.json), plan.Context)); cost == 0 || s.prompts.TryAcquire(cost) {
		return cost, nil
	}
	tokens, err := x.model.CountTokens(ctx, x.Request) // so that a faulty request is still refused at once
	if err != nil {
		return 0, err
	} else if tokens >= plan.Context {
		return 0, &bigmoe.TooLongError{Tokens: tokens, Context: plan.Context, Bound: plan.ContextBound}
	}
	x.Request = bigmoe.Request{}
	s.waits(x, int(s.inLine.Load()))
	cost := promptCost(x.body.json, tokens)
	if cost > 0 { // or it would wait behind the long ones
		if err := s.prompts.Acquire(ctx, cost); err != nil {
			return 0, err
		}
	}
	again, err := x.parse(ctx)
	if err == nil {
		x.Request = again.Request
	}
	return cost, err
}

// waits notes that a request has been accepted, and how many are ahead of it.
func (s *Server) waits(x *exchange, ahead int) {
	if x.prepared(); x.ahead.Swap(int64(ahead)) < 0 {
		s.inLine.Add(1)
	}
}
