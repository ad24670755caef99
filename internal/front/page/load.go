package page

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/front/server"
	"github.com/bigmoe/bigmoe/internal/models/local"
	"github.com/bigmoe/bigmoe/internal/session"
)

// Two models do not fit in memory, so the served one is closed before the next is opened. To keep a
// failure from costing it, the next is checked first, and if it fails all the same the last is opened again.

const maxNotices = 8

// A choice is a model, and how to run it.
type choice struct {
	local.Model
	settings settings
	options  bigmoe.Options // the program's, with the settings laid over them
}

func (a *App) choose(m local.Model, s settings) (choice, error) {
	options, err := s.over(a.config.Options)
	options.GoTemplate = m.Template
	return choice{m, s, options}, err
}

// key changes with whatever could make a load fail, but for the machine's state.
func (c choice) key() string {
	s, _ := json.Marshal(c.settings)
	return c.Stamp() + string(s)
}

// The causes of a load.
const (
	byPage    = "page"
	byRequest = "request"
	atStart   = "start"
	asLast    = "last"
	goingBack = "back"
)

type loading struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Cause string `json:"cause"`
	progress

	ctx    context.Context
	cancel context.CancelFunc
}

type failure struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Kept string `json:"kept"` // the model that is served all the same
	why  string
}

type loadRequest struct {
	ID       string   `json:"id"`
	Settings settings `json:"settings"`
}

func (a *App) startLoad(request loadRequest) error {
	m, err := a.find(request.ID)
	if err != nil {
		return err
	} else if err := m.Usable(); err != nil {
		return server.Refuse(http.StatusConflict, "%v", err)
	}
	c, err := a.choose(m, request.Settings)
	if err != nil {
		return server.Refuse(http.StatusBadRequest, "%v", err)
	}
	l, err := a.beginLoad(c, byPage)
	if err == nil {
		a.tasks.Go(func() { _ = a.load(l, c) }) // the status tells of a failure
	}
	return err
}

// beginLoad shows a load on the page until endLoad.
func (a *App) beginLoad(c choice, cause string) (*loading, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cause == byPage && len(a.loads) > 0 {
		return nil, server.Refuse(http.StatusConflict, "%s is being loaded; wait for it, or cancel it", a.loads[0].Name)
	}
	l := &loading{ID: c.ID, Name: title(c.Model), Cause: cause, progress: progress{Stage: "Checking"}}
	l.ctx, l.cancel = context.WithCancel(a.life)
	if a.loads = slices.Insert(a.loads, 0, l); cause != goingBack {
		a.failure = nil
	}
	return l, nil
}

// endLoad returns the error that it shows. Being cancelled is no failure.
func (a *App) endLoad(l *loading, err error) error {
	if l.ctx.Err() != nil {
		err = nil
	}
	l.cancel()
	_, loaded := a.server.Loaded()
	a.locked(func() {
		if a.loads = slices.DeleteFunc(a.loads, func(other *loading) bool { return other == l }); err != nil {
			if a.failure = (&failure{ID: l.ID, Name: l.Name, why: err.Error()}); loaded {
				a.failure.Kept = title(a.current.Model)
			}
		}
	})
	return err
}

// load follows beginLoad.
func (a *App) load(l *loading, c choice) error {
	err := a.check(l.ctx, c)
	if err == nil {
		if a.server.Generating() {
			a.locked(func() { l.Stage = "Waiting for the answer to end" })
		}
		err = a.server.Change(l.ctx, func() error { return a.replace(l, c) })
	}
	return a.endLoad(l, err)
}

// check finds what it can of why a choice would fail. That is not worth the time unless a model could be lost.
func (a *App) check(ctx context.Context, c choice) error {
	path, err := a.library.Locate(c.Model)
	if err != nil {
		return err
	}
	a.checking.Lock()
	defer a.checking.Unlock()
	key, proven := c.key(), false
	a.locked(func() { proven = a.proven[key] })
	served, loaded := a.server.Loaded()
	if proven || !loaded {
		return nil
	}
	config := engine.ConfigOf(c.options)
	config.Freed = served.Plan.Total() // Android's hardware buffers are not in the process's own figure
	if err := session.Check(ctx, path, c.Bytes, config); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return c.Explain(err)
	}
	a.locked(func() { a.proven[key] = true })
	return nil
}

// replace serves c, or failing that what was served before. No answer is running.
func (a *App) replace(l *loading, c choice) error {
	a.changing.Lock()
	defer a.changing.Unlock()
	if err := l.ctx.Err(); err != nil {
		return err
	} else if err := a.check(l.ctx, c); err != nil { // one that was asked for during another's load has not been checked yet
		return err
	}
	var before choice
	a.locked(func() { before = a.current })
	_, hadModel := a.server.Loaded()
	err := a.open(l, c)
	if err == nil {
		a.remember(c)
	}
	if _, loaded := a.server.Loaded(); loaded || !hadModel || before.ID == "" || a.life.Err() != nil {
		return err
	}
	back, _ := a.beginLoad(before, goingBack)
	if again := a.endLoad(back, a.open(back, before)); again != nil {
		return fmt.Errorf("%w. Nor could %s be loaded again: %w", err, title(before.Model), again)
	}
	return err
}

func (a *App) open(l *loading, c choice) error {
	path, err := a.library.Locate(c.Model)
	if err != nil {
		return err
	}
	key := c.key()
	err = a.server.LoadAs(offerOf(c.Model), func() (server.Model, error) {
		a.locked(func() { a.current, a.notices, a.loadCount, l.Stage = c, nil, a.loadCount+1, "Planning" })
		return a.config.Open(l.ctx, path, a.observed(l, c.options))
	})
	a.locked(func() {
		if a.proven[key] = err == nil; err == nil {
			a.chosen[c.ID] = c.settings
		}
	})
	return c.Explain(err)
}

// observed makes options report to the page as well.
func (a *App) observed(l *loading, options bigmoe.Options) bigmoe.Options {
	follow, tell := options.Progress, options.Notice
	options.Progress = func(task string, done, total int64) {
		a.locked(func() { l.progress = progress{task, done, total} })
		if follow != nil {
			follow(task, done, total)
		}
	}
	options.Notice = func(text string) {
		a.locked(func() { a.notices = append(a.notices[max(0, len(a.notices)+1-maxNotices):], text) })
		if tell != nil {
			tell(text)
		}
	}
	return options
}

func (a *App) dismiss(struct{}) error {
	a.locked(func() { a.failure = nil })
	return nil
}
