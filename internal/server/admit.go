package server

import (
	"context"
	"net/http"
	"strconv"

	"github.com/bigmoe/bigmoe"
)

// An exchange is a request that has been admitted, read and found valid.
type exchange struct {
	*job         // without its Request, which is read again in its turn: the body is the smaller, and its size is known
	body         *body
	read         func(*job, params)
	model        Model
	release      func() // cancels the request's context and lets the model be closed
	ticket       *ticket
	out          *response
	promptTokens int
}

// admit makes a handler that reads a job and serves it. All that is a request's
// own fault is found here, before it waits and while the status can still say so.
func (s *Server) admit(read func(*job, params), serve func(context.Context, *exchange) error) http.HandlerFunc {
	handle := func(out *response, r *http.Request) error {
		ticket, err := s.queue.admit(clientOf(r))
		if err != nil {
			return err
		}
		defer ticket.leave()
		body, err := s.readBody(out.w, r)
		if err != nil {
			return err
		}
		defer body.free()
		ctx, model, release, err := s.slot.use(r.Context())
		if err != nil {
			return err
		}
		defer release()
		x := &exchange{job: &job{info: model.Info()}, body: body, read: read, model: model, release: release, ticket: ticket, out: out}
		out.w.Header().Set("X-Bigmoe-Lossless", strconv.FormatBool(x.info.Lossless))
		out.w.Header().Set("X-Bigmoe-Fidelity", x.info.Fidelity())
		if err := withScratch(ctx, body.large(), func() error { return s.prepare(ctx, x) }); err != nil {
			return err
		}
		return serve(ctx, x)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		out := s.respond(w, r)
		err := handle(out, r)
		if r.Context().Err() != nil && out.sent == "" && err != nil {
			panic(http.ErrAbortHandler) // whoever may still be reading must not get an empty 200
		} else if err != nil && r.Context().Err() == nil {
			out.fail(err)
		}
	}
}

func (s *Server) prepare(ctx context.Context, x *exchange) (err error) {
	if err := checkJSON(x.body.json); err != nil {
		return err
	}
	if x.job, err = s.readJob(x); err != nil {
		return err
	}
	request := x.Request
	x.Request = bigmoe.Request{}
	if x.promptTokens, err = x.model.CountTokens(ctx, request); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *Server) readJob(x *exchange) (*job, error) {
	j := &job{info: x.info}
	j.Sampling = s.config.Sampling(x.info.Sampling)
	if err := readParams(x.body.json, func(p params) { x.read(j, p) }); err != nil {
		return nil, err
	}
	return j, j.checkParts()
}

func countTokens(_ context.Context, x *exchange) error {
	x.out.json(http.StatusOK, dict{"input_tokens": x.promptTokens})
	return nil
}
