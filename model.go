package bigmoe

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/flash"
	"github.com/bigmoe/bigmoe/internal/machine"
	"github.com/bigmoe/bigmoe/internal/plan"
	"github.com/bigmoe/bigmoe/internal/prompt"
	"github.com/bigmoe/bigmoe/internal/session"
)

// Model is an open model with its expert cache and its session: the state of
// the last conversation that it computed. It is safe for concurrent use, and
// serves one request at a time.
type Model struct {
	path    string
	options Options
	turn    chan struct{} // held while generating or closing

	// The fields below change only when both turn and mu are held.
	mu      sync.RWMutex
	engine  *engine.Engine // nil once closed, or while the file is unusable
	prompts *prompt.Builder
	session *session.Session
	info    Info
	closed  bool
}

// Open loads the dense weights of a GGUF model. path names the file, any of
// its shards, or its folder.
func Open(ctx context.Context, path string, options Options) (*Model, error) {
	m := &Model{path: path, options: options, turn: make(chan struct{}, 1)}
	if err := m.load(ctx); err != nil {
		return nil, err
	}
	go m.relieveWhileIdle()
	return m, nil
}

// relieveWhileIdle lets the cache give way to other programs between requests too.
func (m *Model) relieveWhileIdle() {
	for closed := false; !closed; {
		time.Sleep(time.Second)
		m.turn <- struct{}{}
		if closed = m.closed; m.engine != nil {
			m.engine.Relieve()
		}
		m.release()
	}
}

// prepare plans the model, and hands it to finish, which may be nil. It starts again
// if a file is replaced meanwhile, or if another program takes the memory that it planned for.
func prepare(ctx context.Context, path string, options Options, finish func(*engine.Engine) error) (*engine.Engine, error) {
	config := options.EngineConfig()
	if err := config.Check(); err != nil {
		return nil, err
	}
	if err := requireLlama(ctx, options.Progress); err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		e, err := engine.Inspect(path)
		if err == nil {
			if options.Only != nil {
				config.Context, err = contextFor(ctx, e, *options.Only, options.Context)
			}
			if err == nil {
				err = e.Prepare(config)
			}
			if err == nil && finish != nil {
				err = finish(e)
			}
			if err = cmp.Or(e.Unchanged(), err); err == nil {
				return e, nil
			}
			e.Close()
		}
		if _, changed := errors.AsType[*flash.ChangedError](err); attempt == 4 || !changed && !errors.Is(err, engine.ErrMemoryTaken) {
			return nil, machine.NameLimit(err)
		}
		select {
		case <-time.After(rand.N(time.Duration(attempt) * time.Second)): // so that two programs do not meet again
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// contextFor returns the context that one request needs, and refuses the
// request before any weight is read if it cannot be served.
func contextFor(ctx context.Context, e *engine.Engine, r Request, asked int) (int, error) {
	trained := cmp.Or(e.Model.TrainedContext(), plan.MaxContext)
	p, err := r.prompt(ctx, prompt.NewBuilder(e.File.Shards[0], e.Model), cmp.Or(asked, trained))
	if err != nil || asked != 0 || r.MaxTokens == 0 && len(p.Tokens) <= plan.ContextUnit {
		return asked, err
	}
	return min(trained, len(p.Tokens)+min(trained, cmp.Or(r.MaxTokens, plan.DefaultContext))), nil
}

func (m *Model) load(ctx context.Context) error {
	start := time.Now()
	e, err := prepare(ctx, m.path, m.options, func(e *engine.Engine) error {
		for _, notice := range e.Plan.Notices {
			m.options.notice(notice)
		}
		if m.options.Lossy.DropInPrefill && m.options.Lossy.DropCold == 0 {
			m.options.notice("--drop-in-prefill has no effect without --drop-cold-experts")
		}
		return e.Load(ctx, func(done, total int64) {
			if m.options.Progress != nil {
				m.options.Progress("Loading dense weights", done, total)
			}
		})
	})
	if err != nil {
		return err
	}
	store := m.options.store(e) // not under the lock: it may call Notice, which may wait for a caller of Info
	m.mu.Lock()
	defer m.mu.Unlock()
	m.engine, m.prompts = e, prompt.NewBuilder(e.File.Shards[0], e.Model)
	m.session = session.New(e, m.options.checkpoints(), store, m.options.notice)
	m.info = describe(e, m.prompts, m.options, time.Since(start))
	return nil
}

func (m *Model) unload() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.engine != nil {
		m.session.Close()
		m.engine.Close()
	}
	m.engine, m.prompts, m.session = nil, nil, nil
}

// acquire waits for the model's turn. If the file has changed it loads all of
// it anew, since weights of two files must never meet.
func (m *Model) acquire(ctx context.Context) error {
	select {
	case m.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	var err error
	switch {
	case ctx.Err() != nil: // it must not displace the conversation that is held
		err = context.Cause(ctx)
	case m.closed:
		err = ErrClosed
	case m.engine != nil:
		err = m.engine.Files().Unchanged()
		if _, changed := errors.AsType[*flash.ChangedError](err); !changed {
			break
		}
		m.unload()
		fallthrough
	default:
		m.options.notice(m.path + " has changed; loading it again")
		err = m.load(ctx)
	}
	if err != nil {
		m.release()
	}
	return err
}

func (m *Model) release() { <-m.turn }

// Close waits for a running request, stores the conversation's state if it is long, and frees the model.
func (m *Model) Close() error {
	m.turn <- struct{}{}
	defer m.release()
	if m.session != nil {
		m.session.Park()
	}
	m.unload()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	return nil
}

// Info describes the model and how it runs.
func (m *Model) Info() Info {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.info
}

// CountTokens returns the length of a request's prompt. It does not wait for a
// running request, unless the file has changed and must be loaded again.
func (m *Model) CountTokens(ctx context.Context, r Request) (int, error) {
	m.mu.RLock()
	for m.prompts == nil {
		m.mu.RUnlock()
		if err := m.acquire(ctx); err != nil {
			return 0, err
		}
		m.release()
		m.mu.RLock()
	}
	defer m.mu.RUnlock()
	p, err := r.promptStart(ctx, m.prompts, plan.MaxContext, 0)
	return p.Length, err
}
