// Package page is what the page needs beyond the chat APIs: the catalog, downloads, loading and deleting models, and deleting stored prompts.
//
// It also loads the model that a request of those APIs names.
//
// A request names a model on the disk only by an ID or a name, which is looked up in a fresh listing of the
// model folders. Nothing that a request says is ever used as a path.
package page

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/server"
	"github.com/bigmoe/bigmoe/internal/models/catalog"
	"github.com/bigmoe/bigmoe/internal/models/hub"
	"github.com/bigmoe/bigmoe/internal/models/local"
	"github.com/bigmoe/bigmoe/internal/session"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
	"github.com/bigmoe/bigmoe/web"
)

// Config says where models are and how they are opened.
type Config struct {
	Hub *hub.Hub
	// Folder, if set, is a plain folder whose GGUF files are listed too.
	Folder string
	// Others are the folders of other programs, whose models are listed and never deleted.
	Others local.Others
	// DataDir, if set, is where the last model is remembered, with what has been learnt of the others.
	DataDir string
	// Options are what the page's settings are laid over.
	Options bigmoe.Options
	// Open opens a model. Calls never overlap.
	Open func(ctx context.Context, path string, options bigmoe.Options) (server.Model, error)
	// Measure times the machine for the catalog's estimates, within Options.Memory. It may be nil.
	Measure func(ctx context.Context, dir string, facts machine.Facts, limit int64) (catalog.Speeds, error)
}

// App serves the page and its endpoints.
type App struct {
	config    Config
	server    *server.Server
	library   *local.Library
	inspector *local.Inspector
	instance  string // tells this run of the program from the next
	life      context.Context
	end       context.CancelFunc
	tasks     sync.WaitGroup

	// changing is held while a model is loaded, unloaded or deleted, and while the machine is measured.
	changing sync.Mutex
	// forgetting counts the deletions of prompts that wait for the model.
	forgetting atomic.Int64
	// checking is held while a choice is checked, which takes memory.
	checking   sync.Mutex
	inspecting atomic.Bool

	mu        sync.Mutex
	revision  int // counts changes to what /app/models answers
	downloads []*download
	loads     []*loading // under way, or waiting for their turn
	failure   *failure   // of the last load
	current   choice     // the last that was loaded
	loadCount int
	given     []local.Model       // that the program was started with, if it is in no folder
	chosen    map[string]settings // for each model that has been loaded, by ID
	proven    map[string]bool     // the choices that have been loaded, by key
	notices   []string
	facts     machine.Facts // as they were with no model loaded
	speeds    catalog.Speeds
	measuring bool
}

// Mount adds the page to a server. Its downloads and loads end with ctx.
func Mount(ctx context.Context, s *server.Server, config Config) (*App, error) {
	facts, err := machine.Read()
	if err != nil {
		return nil, err
	}
	a := &App{config: config, server: s, facts: facts, instance: rand.Text(), chosen: map[string]settings{}, proven: map[string]bool{}}
	a.library = &local.Library{Hub: config.Hub, Folder: config.Folder, Others: config.Others, Dir: config.DataDir}
	a.inspector = &local.Inspector{Library: a.library, Preview: session.Outline}
	a.life, a.end = context.WithCancel(ctx)
	a.speeds, _ = catalog.Remembered(config.Hub.Dir, a.facts)
	s.SetLibrary(forRequests{a})
	web.Mount(s.HandleKeyless) // a browser cannot send a key for the page itself
	s.Handle("GET /app/activity", func(*http.Request) (any, error) { return a.activity(), nil })
	s.Handle("GET /app/status", a.status)
	s.Handle("GET /app/models", a.models)
	s.Handle("POST /app/download", command(a.startDownload))
	s.Handle("POST /app/cancel", command(a.cancelDownload))
	s.Handle("POST /app/delete", command(a.delete))
	s.Handle("POST /app/load", command(a.startLoad))
	s.Handle("POST /app/cancel-load", command(a.cancelLoad))
	s.Handle("POST /app/unload", command(a.unload))
	s.Handle("POST /app/dismiss", command(a.dismiss))
	s.Handle("GET /app/prompts", a.prompts)
	s.Handle("POST /app/forget", command(a.forgetOne))
	s.Handle("POST /app/forget-all", command(a.forgetAll))
	return a, nil
}

// Close stops downloads and loads, and waits for them. Call it once the server has stopped.
func (a *App) Close() {
	a.end()
	a.tasks.Wait()
}

func (a *App) locked(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

func (a *App) notice(text string) {
	if a.config.Options.Notice != nil {
		a.config.Options.Notice(text)
	}
}
