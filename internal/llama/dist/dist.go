// Package dist finds llama.cpp on this machine, or installs the pinned release into the
// user's cache, and loads it.
//
// A library cannot be unloaded, so every candidate is judged from outside first: its version by
// reading it, and its dependencies by asking the dynamic loader. Only the winner is opened.
package dist

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bigmoe/bigmoe/internal/llama"
)

// Options configures Load and Stock.
type Options struct {
	// Progress, if set, follows an install, in bytes. A total of 0 means unknown.
	Progress func(task string, done, total int64)
	// MayRestart lets Load start the program again from main, with the same arguments and
	// process id, when llama.cpp needs a newer C library than the one running.
	MayRestart bool
}

func (o Options) report(task string, done, total int64) {
	if o.Progress != nil {
		o.Progress(task, done, total)
	}
}

// Origin says where the loaded llama.cpp came from.
type Origin string

const (
	FromEnvironment  Origin = "BIGMOE_LLAMA_DIR"
	BesideExecutable Origin = "beside the executable"
	FromSystem       Origin = "system"
	FromUpstream     Origin = "upstream" // in the cache
	FromDebian       Origin = "debian"   // in the cache
)

// Install is the llama.cpp that this process uses.
type Install struct {
	Origin Origin
	Dir    string
}

// ErrRestartNeeded is returned by Load without Options.MayRestart.
var ErrRestartNeeded = errors.New("this llama.cpp needs a newer C library, so the program must start again " +
	"through the one unpacked with it: call bigmoe.Setup first thing in main")

var loaded struct {
	sync.Mutex
	install *Install
}

// Load finds or installs llama.cpp and loads it. Once it has succeeded it returns the same
// Install at no cost. It is safe for concurrent use.
func Load(ctx context.Context, opts Options) (Install, error) {
	loaded.Lock()
	defer loaded.Unlock()
	if loaded.install != nil {
		return *loaded.install, nil
	}
	s, err := newSearch(opts)
	if err != nil {
		return Install{}, err
	}
	c, err := s.run(ctx)
	if err != nil {
		return Install{}, err
	}
	if c.loader != "" {
		return Install{}, restart(c.loader)
	}
	if err := llama.Load(c.library); err != nil {
		return Install{}, fmt.Errorf("llama.cpp in %s (%s): %w", c.Dir, c.Origin, err)
	}
	restoreProcessName()
	loaded.install = &c.Install
	return c.Install, nil
}

// A choice is a llama.cpp that is fit to load, after a restart through loader if that is set.
type choice struct {
	Install
	library llama.Library
	loader  string
}

// A source can fill a folder of the cache with llama.cpp.
type source struct {
	origin Origin
	name   string // of the folder
	fill   func(ctx context.Context, dir string, opts Options) error
}

// unavailableError marks a source that cannot be had here, so that the next may be tried.
// Any other failure, such as a wrong hash or a full disk, ends the search.
type unavailableError struct{ error }

func (e unavailableError) Unwrap() error { return e.error }

func unavailable(format string, args ...any) error {
	return unavailableError{fmt.Errorf(format, args...)}
}

// A search holds the places to look, in order.
type search struct {
	opts    Options
	chosen  string
	beside  string
	system  []string
	sources []source
}

func newSearch(opts Options) (search, error) {
	s := search{opts: opts, chosen: os.Getenv("BIGMOE_LLAMA_DIR"), system: systemDirs()}
	if exe, err := Executable(); err == nil {
		s.beside = filepath.Dir(exe)
	}
	switch name := os.Getenv("BIGMOE_LLAMA_SOURCE"); Origin(strings.ToLower(strings.TrimSpace(name))) {
	case "":
		s.sources = []source{pinnedUpstream().source(), debianLibraries}
	case FromUpstream:
		s.sources = []source{pinnedUpstream().source()}
	case FromDebian:
		s.sources = []source{debianLibraries}
	default:
		return s, fmt.Errorf("BIGMOE_LLAMA_SOURCE is %q: set it to upstream or debian, or unset it", name)
	}
	return s, nil
}

func (s search) run(ctx context.Context) (choice, error) {
	if s.chosen != "" {
		c, err := s.consider(FromEnvironment, s.chosen)
		if err != nil {
			return c, fmt.Errorf("BIGMOE_LLAMA_DIR: %w; point it at the libraries of llama.cpp %s, or unset it", err, pinnedLlama)
		}
		return c, nil
	}
	if s.beside != "" {
		if c, err := s.consider(BesideExecutable, s.beside); err == nil {
			return c, nil
		}
	}
	// Backwards, because a later source is in the cache only where an earlier one has failed.
	for _, src := range slices.Backward(s.sources) {
		if dir, err := src.dir(); err == nil && intact(dir) {
			if c, err := s.consider(src.origin, dir); err == nil {
				return c, nil
			}
		}
	}
	for _, dir := range s.system {
		if c, err := s.consider(FromSystem, dir); err == nil {
			return c, nil
		}
	}
	return s.install(ctx)
}

func (s search) install(ctx context.Context) (choice, error) {
	var failures []error
	for _, src := range s.sources {
		dir, err := src.install(ctx, s.opts)
		if err == nil {
			var c choice
			if c, err = s.consider(src.origin, dir); err == nil {
				return c, nil
			}
		} else if !errors.As(err, new(unavailableError)) {
			return choice{}, fmt.Errorf("installing llama.cpp: %w", err)
		}
		if errors.Is(err, ErrRestartNeeded) {
			return choice{}, err
		}
		failures = append(failures, fmt.Errorf("  %s: %w", src.origin, err))
	}
	return choice{}, fmt.Errorf("llama.cpp %s is not on this machine and could not be installed; "+
		"try again, or set BIGMOE_LLAMA_DIR to a folder with its libraries\n%w", pinnedLlama, errors.Join(failures...))
}

// consider judges the llama.cpp in dir without opening it.
func (s search) consider(origin Origin, dir string) (choice, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return choice{}, err
	}
	c := choice{Install: Install{origin, dir}}
	if c.library, err = libraryIn(dir); err != nil {
		return c, err
	}
	// The others are final choices, whose version llama.Load reports exactly.
	if (origin == BesideExecutable || origin == FromSystem) && !hasKnownVersion(c.library) {
		return c, fmt.Errorf("%s holds another version of llama.cpp", dir)
	}
	if c.loader, err = loaderFor(c.library); err != nil {
		return c, err
	}
	if c.loader != "" && !s.opts.MayRestart {
		return c, ErrRestartNeeded
	}
	return c, nil
}
