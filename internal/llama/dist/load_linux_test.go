package dist

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bigmoe/bigmoe/internal/llama"
)

// A report is what a process sees after loading the real llama.cpp.
type report struct {
	Install
	Pid                              int
	Args, Env                        []string
	Executable, Name, Loader, Mapped string
	Version, Error                   string
	WrongVersion                     bool
	Child                            *report
}

func init() {
	children["load"] = func() error {
		var errs [3]error
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() { _, errs[i] = Load(context.Background(), Options{MayRestart: true}) })
		}
		wg.Wait()
		r := report{
			Pid: os.Getpid(), Args: os.Args, Env: os.Environ(), Executable: must(Executable()), Loader: explicitLoader(),
			Name: string(must(os.ReadFile("/proc/self/comm"))), Mapped: string(must(os.ReadFile("/proc/self/maps"))),
		}
		if err := errors.Join(errs[:]...); err != nil {
			r.Error, r.WrongVersion = err.Error(), errors.As(err, new(*llama.VersionError))
		} else {
			r.Install, r.Version = must(Load(context.Background(), Options{})), llama.Version()
		}
		if slices.Contains(os.Args, "spawn") {
			check(exec.Command("sh", "-c", "true").Run())
			r.Child = new(reportOf(child("load")))
		}
		return json.NewEncoder(os.Stdout).Encode(r)
	}
}

func reportOf(cmd *exec.Cmd) (r report) {
	check(json.Unmarshal([]byte(must(output(cmd))), &r))
	return r
}

// realDebian returns the install in the user's own cache, and makes children choose it.
func realDebian(t *testing.T) string {
	dir, err := debianLibraries.install(t.Context(), Options{})
	need(t, err)
	t.Setenv("BIGMOE_LLAMA_SOURCE", "debian")
	t.Setenv("BIGMOE_LLAMA_DIR", "")
	return dir
}

func TestLoadLeavesTheProcessAsItWas(t *testing.T) {
	dir := realDebian(t)
	cmd := child("load", "spawn", "--library-path", "", "two words")
	cmd.Args[0] = "my-name"
	r := reportOf(cmd)
	if r.Install != (Install{FromDebian, dir}) || r.Version != pinnedLlama {
		t.Fatalf("loaded %+v %s: %s", r.Install, r.Version, r.Error)
	}
	if r.Pid != cmd.Process.Pid || !slices.Equal(r.Args, cmd.Args) || r.Executable != cmd.Path || strings.HasPrefix(r.Name, "ld-") {
		t.Errorf("process %d became %d: %s %q, called %s", cmd.Process.Pid, r.Pid, r.Executable, r.Args, r.Name)
	}
	if !slices.Equal(r.Env, cmd.Environ()) {
		t.Error("the environment changed")
	}
	if r.Child.Install != r.Install {
		t.Errorf("its child loaded %+v: %s", r.Child.Install, r.Child.Error)
	}
	if tools := matches(dir, "bin", "include", "apt"); tools != nil {
		t.Errorf("a user's install holds %q", tools)
	}
}

// linkLibraries links llama.cpp's libraries, but not the loader, from one folder into a new one.
// It leaves out the names by which they refer to each other, as a copy by hand may.
func linkLibraries(t *testing.T, from string) string {
	dir := t.TempDir()
	for _, path := range matches(from, "lib*") {
		if !strings.HasSuffix(path, ".so.0") {
			check(os.Symlink(path, filepath.Join(dir, filepath.Base(path))))
		}
	}
	return dir
}

// replaceVersion turns the linked libraries in dir into another release.
func replaceVersion(dir string) {
	path := must(libraryIn(dir)).Llama
	data := bytes.ReplaceAll(must(os.ReadFile(path)), []byte("\x00"+pinnedLlama+"\x00"), []byte("\x009"+pinnedLlama[1:]+"\x00"))
	check(os.Remove(path))
	check(os.WriteFile(path, data, 0o644))
}

func under(loader string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Path, cmd.Args = loader, append([]string{loader}, loaderArgs(loader, cmd.Args[0], cmd.Path, nil)...)
	return cmd
}

func TestChosenFolderUnderAnotherLoader(t *testing.T) {
	debian := realDebian(t)
	dir := linkLibraries(t, debian)
	t.Setenv("BIGMOE_LLAMA_DIR", dir)
	if r := reportOf(under(bundledLoader(debian), child("load"))); r.Install != (Install{FromEnvironment, dir}) {
		t.Errorf("loaded %+v: %s", r.Install, r.Error)
	}
	replaceVersion(dir)
	if r := reportOf(under(bundledLoader(debian), child("load"))); !r.WrongVersion {
		t.Errorf("with another version, loaded %+v: %s", r.Install, r.Error)
	}
}

func TestBesideTheExecutable(t *testing.T) {
	debian := realDebian(t)
	dir := linkLibraries(t, debian)
	check(os.WriteFile(dir+"/program", must(os.ReadFile(must(Executable()))), 0o755))
	link := t.TempDir() + "/link"
	check(os.Symlink(dir+"/program", link))
	start := func() report {
		cmd := child("load")
		cmd.Path, cmd.Dir = link, dir
		return reportOf(under(bundledLoader(debian), cmd))
	}
	if r := start(); r.Install != (Install{BesideExecutable, dir}) {
		t.Errorf("loaded %+v: %s", r.Install, r.Error)
	}
	replaceVersion(dir)
	if r := start(); r.Origin != FromDebian || strings.Contains(r.Mapped, dir+"/lib") {
		t.Errorf("beside another version, loaded %+v: %s\n%s", r.Install, r.Error, r.Mapped)
	}
}

func TestNoRestartLoop(t *testing.T) {
	debian := realDebian(t)
	// This "loader" leads to a real one, under which the libraries still cannot be loaded.
	dir := folderOf(t, append(fakeBuild(t, pinnedLlama, pinnedGGML, "libllama.so.0"), member{
		name: "ld-linux-test.so.2",
		body: "#!/bin/sh\n[ -z \"$RESTARTED\" ] || exit 9\nshift 2\nRESTARTED=1 exec \"$LOADER\" --library-path \"${LOADER%/*}/runtime\" \"$@\"\n",
	}))
	t.Setenv("LOADER", bundledLoader(debian))
	t.Setenv("BIGMOE_LLAMA_DIR", dir)
	if r := reportOf(child("load")); r.Loader == "" || !strings.Contains(r.Error, "libX.so.6") {
		t.Errorf("under %q: %s", r.Loader, r.Error)
	}
}
