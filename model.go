package bigmoe

import (
	"context"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/session"
)

// Model is an open model with its expert cache and the state of the last conversation
// that it computed. It is safe for concurrent use, and serves one request at a time.
type Model struct{ session *session.Session }

// Open loads the dense weights of a GGUF model. path names the file, any of its shards, or its folder.
// The model is first tried in a child process of this program, in which init functions may run, but not main.
func Open(ctx context.Context, path string, options Options) (*Model, error) {
	if err := ready(ctx, options); err != nil {
		return nil, err
	}
	s, err := session.Open(ctx, path, options.config())
	if err != nil {
		return nil, err
	}
	return &Model{s}, nil
}

// Generate answers a request. Whatever its prompt shares with the previous
// one, or with one stored on disk, is not computed again.
//
// After an error or cancellation the result holds the reply so far, and the
// model is ready for another request. An error that is the request's fault is
// a *RequestError, and comes before any event.
func (m *Model) Generate(ctx context.Context, r Request) (Result, error) {
	result, err := m.session.Generate(ctx, base.Request(r))
	return Result(result), err
}

// CountTokens returns the length of a request's prompt. It does not wait for a
// running request, unless the file has changed and must be loaded again.
func (m *Model) CountTokens(ctx context.Context, r Request) (int, error) {
	return m.session.CountTokens(ctx, base.Request(r))
}

// Info describes the model and how it runs.
func (m *Model) Info() Info {
	info := Info(m.session.Info())
	info.Settings = append([]Setting{{Name: "bigmoe", Value: Version()}}, info.Settings...)
	return info
}

// Experts returns the activity of each expert of each of Info.Layers, or nil
// without streaming. It takes some tens of microseconds and may be called at
// any time; from OnEvent it shows one whole step.
func (m *Model) Experts() [][]Activity { return m.session.Experts() }

// Forget deletes what is kept of the requests that had this Conversation, from memory and from the
// store, or for "" all that is kept, other models' included. It waits for the requests before it.
func (m *Model) Forget(ctx context.Context, conversation string) error {
	return m.session.Forget(ctx, conversation)
}

// Close waits for a running request, stores the conversation's state if it is long, and frees the model.
func (m *Model) Close() error {
	m.session.Close()
	return nil
}
