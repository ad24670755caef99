package page

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/server"
)

const maxNotices = 8

type loading struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	progress

	cancel context.CancelFunc
}

type loadRequest struct {
	ID       string   `json:"id"`
	Settings settings `json:"settings"`
}

// LoadGiven loads the model that the program was started with, from any path.
func (a *App) LoadGiven(path string) error {
	m := stored{ID: "given", Name: strings.TrimSuffix(filepath.Base(path), ".gguf"), Place: elsewhere, Complete: true, path: path}
	models, _ := a.library() // this model does not depend on it
	// Two models in the cache can link to the same first shard.
	if i := slices.IndexFunc(models, func(other stored) bool { return sameFile(os.Lstat, other.path, path) }); i >= 0 {
		m = models[i]
	}
	ctx, err := a.beginLoad(m)
	if err != nil {
		return err
	}
	err = a.load(ctx, m, a.config.Options)
	if info, loaded := a.server.Loaded(); loaded && m.Place == elsewhere {
		m.Bytes = info.Size
	}
	a.locked(func() { a.given, a.revision = m, a.revision+1 })
	return err
}

func (a *App) startLoad(request loadRequest) error {
	m, err := a.find(request.ID)
	if err != nil {
		return err
	}
	if !m.Complete {
		return server.Refuse(http.StatusConflict, "%s is not all here; finish downloading or copying it", m.Name)
	}
	options, err := request.Settings.over(a.config.Options)
	if err != nil {
		return server.Refuse(http.StatusBadRequest, "%v", err)
	}
	ctx, err := a.beginLoad(m)
	if err == nil {
		a.tasks.Go(func() { _ = a.load(ctx, m, options) }) // the status tells of a failure
	}
	return err
}

func (a *App) beginLoad(m stored) (context.Context, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.loading != nil {
		return nil, server.Refuse(http.StatusConflict, "%s is being loaded; wait for it, or cancel it", a.loading.Name)
	}
	ctx, cancel := context.WithCancel(a.life)
	a.loading, a.failure = &loading{ID: m.ID, Name: m.Name, progress: progress{Stage: "Planning"}, cancel: cancel}, ""
	return ctx, nil
}

// load follows beginLoad. Being cancelled is no failure.
func (a *App) load(ctx context.Context, m stored, options bigmoe.Options) error {
	a.changing.Lock()
	defer a.changing.Unlock()
	err := a.server.Load(func() (server.Model, error) {
		a.locked(func() { a.current, a.notices = m, nil })
		return a.config.Open(ctx, m.path, a.observed(options))
	})
	if ctx.Err() != nil {
		err = nil
	}
	a.locked(func() {
		a.loading.cancel()
		if a.loading = nil; err != nil {
			a.failure = err.Error()
		}
	})
	return err
}

// observed makes options report to the page as well.
func (a *App) observed(options bigmoe.Options) bigmoe.Options {
	follow, tell := options.Progress, options.Notice
	options.Progress = func(task string, done, total int64) {
		a.locked(func() {
			if a.loading != nil { // a model also loads itself again when its file changes
				a.loading.progress = progress{task, done, total}
			}
		})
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

// unload also cancels a load.
func (a *App) unload(struct{}) error {
	a.locked(func() {
		if a.failure = ""; a.loading != nil {
			a.loading.cancel()
		}
	})
	defer a.Survey()
	a.changing.Lock()
	defer a.changing.Unlock()
	return a.server.Unload()
}
