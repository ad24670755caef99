// Package session owns the conversation with one model: whose turn it is, the prompt,
// the generating loop, and computing only what is new, within a run and across restarts.
package session

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/prompt"
	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/engine/plan"
	"github.com/bigmoe/bigmoe/internal/session/statestore"
)

// Config is the engine's, and where states are stored.
type Config struct {
	engine.Config
	Only         *base.Request // the one request that will be served, if that is known
	GoTemplate   base.GoTemplate
	StateDir     string
	StateLimit   int64
	NoStateStore bool
}

// A Session is an open model. It is safe for concurrent use, and serves one request at a time.
type Session struct {
	path   string
	config Config
	line   Line

	// These are used only in a turn.
	idleSince time.Time // the end of the last request
	flushes   int       // of idleFlushes, that are done

	// The fields below change only in a turn, and with mu held.
	mu     sync.RWMutex
	loaded *loaded // nil once closed, or while the file is unusable
	info   base.Info
	closed bool
}

// loaded is all that belongs to one version of the model's files.
type loaded struct {
	engine  *engine.Engine
	prompts prompts
	history *history
}

// Open loads the model at path. llama.cpp must be loaded.
func Open(ctx context.Context, path string, config Config) (*Session, error) {
	s := &Session{path: path, config: config}
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	go s.tidyWhileIdle()
	return s, nil
}

// PlanFor returns the plan that Open would follow now.
func PlanFor(ctx context.Context, path string, config Config) (base.Plan, error) {
	return engine.PlanFor(ctx, path, config.forEngine(ctx, &prompts{}))
}

// forEngine returns a configuration that sets p up as the engine opens.
func (c Config) forEngine(ctx context.Context, p *prompts) engine.Config {
	config := c.Config
	if config.MoreRequests = c.Only == nil; c.reuses() {
		config.Checkpoints = leastCheckpoints
	}
	config.Outlined = func(o engine.Outline, planned *plan.Request) error {
		if *p = (prompts{Builder: prompt.NewBuilder(o.Path, o.Vocab, o.Template, c.GoTemplate), vocab: o.Vocab}); c.Only == nil {
			return nil
		}
		return p.expect(ctx, *c.Only, cmp.Or(o.TrainedContext, plan.MaxContext), planned)
	}
	config.Planned = func(made *base.Plan) error {
		for _, notice := range made.Notices {
			c.Notice("%s", notice)
		}
		if c.Lossy.DropInPrefill && c.Lossy.DropCold == 0 {
			c.Notice("--drop-in-prefill has no effect without --drop-cold-experts")
		}
		return nil
	}
	return config
}

func (s *Session) load(ctx context.Context) (err error) {
	start, l := time.Now(), &loaded{}
	config := s.config.forEngine(ctx, &l.prompts)
	if l.engine, err = engine.Open(ctx, s.path, config); err != nil {
		return err
	}
	l.history = newHistory(l.engine, l.prompts.IsControl, s.config.store(l.engine), config.Notice)
	info := l.engine.Info()
	info.HasTemplate, info.HasTools, info.ThinkingSwitch = l.prompts.HasTemplate(), l.prompts.SupportsTools(), l.prompts.ThinkingSwitch()
	info.LoadTime = time.Since(start)
	s.mu.Lock() // not before: a notice may wait for a caller of Info
	defer s.mu.Unlock()
	s.loaded, s.info = l, info
	return nil
}

func (s *Session) unload(forGood bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loaded != nil {
		s.loaded.history.close()
		s.loaded.engine.Close()
	}
	s.loaded, s.closed = nil, forGood
}

// takeTurn waits for the model. If the file has changed it loads all of it anew, since weights of two files must never meet.
func (s *Session) takeTurn(ctx context.Context, client string, tell func(ahead int)) (leave func(), err error) {
	if leave, err = s.line.Wait(ctx, client, tell); err != nil {
		return nil, err
	}
	if s.closed {
		err = base.ErrClosed
	} else if s.loaded == nil || s.loaded.engine.Changed() {
		s.unload(false)
		s.config.Notice("%s has changed; loading it again", s.path)
		err = s.load(ctx)
	}
	if err != nil {
		leave()
	}
	return leave, err
}

// tidyWhileIdle tidies once a second between requests.
func (s *Session) tidyWhileIdle() {
	for closed := false; !closed; {
		time.Sleep(time.Second)
		if leave := s.line.takeIfEmpty(); leave != nil {
			if closed = s.closed; s.loaded != nil {
				s.tidy()
			}
			leave()
		}
	}
}

// idleFlushes says how many tokens a checkpoint must gain to be written after a pause. It can be
// as large as thousands of tokens' rows, so it is not written each time that the user stops to read.
var idleFlushes = []struct {
	pause time.Duration
	gain  int
}{{20 * time.Second, 2048}, {5 * time.Minute, worthStoring}}

// tidy lets the cache give way to other programs, and writes the checkpoints that a busy conversation keeps in memory.
func (s *Session) tidy() {
	if s.loaded.engine.Relieve(); s.flushes < len(idleFlushes) && time.Since(s.idleSince) > idleFlushes[s.flushes].pause {
		s.loaded.history.flush(idleFlushes[s.flushes].gain)
		s.flushes++
	}
}

// Forget waits for a turn, and deletes a conversation's state from memory and from the store, or for "" every one's.
func (s *Session) Forget(ctx context.Context, conversation string) error {
	leave, err := s.line.Wait(ctx, barrier, nil)
	if err != nil {
		return err
	}
	defer leave()
	if s.loaded != nil {
		s.loaded.history.forgetConversation(conversation)
	}
	return statestore.InFolder(s.config.StateDir, func(f statestore.Folder) error { return f.Forget(conversation) })
}

// Close waits for the requests before it, stores the conversation's state if it is long, and frees the model.
func (s *Session) Close() {
	leave, _ := s.line.Wait(context.Background(), "", nil)
	defer leave()
	if s.loaded != nil {
		s.loaded.history.flush(worthLoading)
	}
	s.unload(true)
}

// Info describes the model and how it runs.
func (s *Session) Info() base.Info {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.info
}

// Experts returns what the latest step did with each expert, or nil.
func (s *Session) Experts() [][]base.Activity {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.loaded == nil {
		return nil
	}
	return s.loaded.engine.Activities()
}
