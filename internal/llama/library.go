// Package llama is the only package that calls llama.cpp. It binds an unmodified
// build at run time, without cgo.
package llama

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/ebitengine/purego"
)

// Library locates one build of llama.cpp.
type Library struct {
	Llama, GGML, Base string // libllama, libggml and libggml-base
	Backends          string // the folder with ggml's CPU variants
}

// VersionError reports a llama.cpp whose structs we do not know.
type VersionError struct{ Path, Llama, GGML string }

func (e *VersionError) Error() string {
	return fmt.Sprintf("%s is llama.cpp %s with ggml %s, but BigMoe needs llama.cpp %s with ggml %s: "+
		"unset BIGMOE_LLAMA_DIR to have that installed, or point it at that release",
		e.Path, e.Llama, e.GGML, releases[0].llama, releases[0].ggml)
}

var (
	loadMu  sync.Mutex
	loaded  *release
	library Library
	variant string
)

// Load binds the library, once for the process; later calls do nothing.
// Nothing else in this package may be used before it has succeeded.
func Load(lib Library) error {
	loadMu.Lock()
	defer loadMu.Unlock()
	if loaded != nil {
		return nil
	}
	defer shortenBarrierSpin()()
	var handles []uintptr
	for _, path := range []string{lib.Base, lib.GGML, lib.Llama} { // each is a dependency of the next
		handle, err := openLibrary(path)
		if err != nil {
			return fmt.Errorf("load %s: %w", path, err)
		}
		handles = append(handles, handle)
	}
	found := VersionError{Path: lib.Llama, Llama: version(handles, "llama_version"), GGML: version(handles, "ggml_version")}
	commit := version(handles, "ggml_commit")
	known := slices.IndexFunc(releases, func(r release) bool {
		return r.ggml == found.GGML && (r.llama == found.Llama || r.llama+"-dev" == found.Llama && strings.HasPrefix(commit, r.commit))
	})
	if known < 0 {
		return &found
	}
	if err := bindFields(handles, &c); err != nil {
		return fmt.Errorf("load %s: %w", lib.Llama, err)
	}
	tameHeap(handles)
	c.logSet(logCallback, 0)
	if c.deviceByType(deviceCPU) == 0 { // some builds link their one CPU backend
		handle, err := loadCPUVariant(lib.Backends)
		if err != nil {
			return err
		}
		handles = append(handles, handle)
	}
	if err := bindFields(handles, &cpu); err != nil {
		return fmt.Errorf("load %s: %w", lib.Backends, err)
	}
	unloadAllButCPU()
	c.backendInit()
	cpu.init()
	if err := findOps(); err != nil {
		return fmt.Errorf("load %s: %w", lib.Base, err)
	}
	loaded, library = &releases[known], lib
	return nil
}

// shortenBarrierSpin sets what OpenMP reads when it is loaded. Its default spins
// for milliseconds at each of a token's thousand barriers, so when another
// program takes a core and two of our threads share one, decoding all but stops.
func shortenBarrierSpin() (restore func()) {
	const name = "GOMP_SPINCOUNT"
	if os.Getenv(name) != "" || os.Getenv("OMP_WAIT_POLICY") != "" {
		return func() {}
	}
	count := "1000" // some tens of microseconds
	if runtime.GOARCH != "amd64" {
		count = "30000" // a turn of the loop has no pause there
	}
	_ = os.Setenv(name, count)
	return func() { _ = os.Unsetenv(name) }
}

// Version returns the version of the loaded llama.cpp.
func Version() string { return loaded.llama }

// Loaded returns what Load has bound.
func Loaded() Library { return library }

// BuiltIn is the CPUVariant of a build that links its one CPU backend.
const BuiltIn = "built-in"

// CPUVariant names the build of ggml's CPU backend that is in use.
func CPUVariant() string { return cmp.Or(variant, BuiltIn) }

func version(handles []uintptr, symbol string) string {
	var get func() string
	if bind(handles, symbol, &get) != nil {
		return "(too old to say)"
	}
	return get()
}

// bind fills a *uintptr with a symbol's address, or a *func with a call to it.
func bind(handles []uintptr, name string, target any) error {
	var address uintptr
	for _, handle := range handles {
		address = cmp.Or(address, findSymbol(handle, name))
	}
	if address == 0 {
		return fmt.Errorf("no function %s", name)
	}
	if raw, ok := target.(*uintptr); ok {
		*raw = address
	} else {
		purego.RegisterFunc(target, address)
	}
	return nil
}

// bindFields binds each field of a struct to the symbol that its tag names.
func bindFields(handles []uintptr, table any) error {
	for field, value := range reflect.ValueOf(table).Elem().Fields() {
		target := reflect.NewAt(field.Type, value.Addr().UnsafePointer()) // reflect would not hand out an unexported field
		if err := bind(handles, field.Tag.Get("c"), target.Interface()); err != nil {
			return err
		}
	}
	return nil
}

// loadCPUVariant registers the variant that scores best on this CPU, and no
// other backend. ggml's own search would also run libraries from the working
// directory, and would not say which one it chose.
func loadCPUVariant(dir string) (uintptr, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return 0, fmt.Errorf("find ggml's CPU backend: %w", err)
	}
	wanted := os.Getenv("BIGMOE_CPU_VARIANT")
	var best string
	var bestScore int32
	var failures []error
	for _, entry := range entries {
		rest, isCPU := strings.CutPrefix(strings.TrimPrefix(entry.Name(), "lib"), "ggml-cpu")
		name := strings.TrimPrefix(strings.TrimSuffix(rest, filepath.Ext(rest)), "-")
		if !isCPU || wanted != "" && name != wanted {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		score, err := scoreVariant(path)
		if err != nil {
			failures = append(failures, err)
		} else if score > bestScore {
			best, bestScore, variant = path, score, name
		}
	}
	if best == "" && wanted != "" {
		return 0, fmt.Errorf("BIGMOE_CPU_VARIANT: %s has no variant %q that this CPU can run", dir, wanted)
	}
	if best == "" {
		return 0, errors.Join(fmt.Errorf("%s has no CPU backend of ggml that runs here", dir), errors.Join(failures[:min(1, len(failures))]...))
	}
	// Not ggml_backend_load, which on Windows reads its path in the ANSI code page.
	handle, err := openLibrary(best)
	if err != nil {
		return 0, err
	}
	var backend func() uintptr
	if err := bind([]uintptr{handle}, "ggml_backend_init", &backend); err != nil {
		return 0, fmt.Errorf("load %s: %w", best, err)
	}
	c.register(backend())
	return handle, nil
}

// unloadAllButCPU drops the backends that a build links, such as BLAS and Metal on macOS. Even with
// no devices, llama.cpp gives BLAS a prompt's large products, which splits the graph and changes the bits.
func unloadAllButCPU() {
	kept := c.backendOf(c.deviceByType(deviceCPU))
	for i := c.registered() - 1; i >= 0; i-- {
		if backend := c.registeredAt(i); backend != kept {
			c.unload(backend)
		}
	}
}

func scoreVariant(path string) (int32, error) {
	handle, err := openLibrary(path)
	if err != nil {
		return 0, err
	}
	defer closeLibrary(handle)
	score := func() int32 { return 1 } // a build for one CPU has no score
	_ = bind([]uintptr{handle}, "ggml_backend_score", &score)
	return score(), nil
}
