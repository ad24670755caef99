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
	"github.com/bigmoe/bigmoe/internal/llama/release"
	"github.com/bigmoe/bigmoe/internal/sys/testenv"
)

// A report is what a process sees after loading the real llama.cpp.
type report struct {
	Install
	Pid                              int
	Args, Env                        []string
	Executable, Name, Loader, Mapped string
	Version, Error                   string
	Child                            *report
}

var testProof = ServeProof("test", func(string) error { return nil })

func init() {
	children["load"] = func() error {
		var errs [3]error
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() { _, errs[i] = Load(context.Background(), Options{MayRestart: true, Proof: testProof}) })
		}
		wg.Wait()
		r := report{
			Pid: os.Getpid(), Args: os.Args, Env: os.Environ(), Executable: must(Executable()), Loader: explicitLoader(),
			Name: string(must(os.ReadFile("/proc/self/comm"))), Mapped: string(must(os.ReadFile("/proc/self/maps"))),
		}
		if err := errors.Join(errs[:]...); err != nil {
			r.Error = err.Error()
		} else {
			r.Install, r.Version = must(Load(context.Background(), Options{})), llama.Version()
		}
		if slices.Contains(os.Args, "spawn") {
			check(exec.Command("sh", "-c", "true").Run())
			r.Child = new(reportOf(helper("load")))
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
	dir, err := debianLibraries.ensure(t.Context(), Options{})
	testenv.Need(t, err)
	t.Setenv("BIGMOE_LLAMA_SOURCE", "debian")
	t.Setenv("BIGMOE_LLAMA_DIR", "")
	return dir
}

func TestLoadLeavesTheProcessAsItWas(t *testing.T) {
	dir := realDebian(t)
	cmd := helper("load", "spawn", "--library-path", "", "two words")
	cmd.Args[0] = "my-name"
	r := reportOf(cmd)
	if r.Origin != FromDebian || r.Dir != dir || release.Compare(r.Version, versionOf(dir)) != 0 {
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

// replaceVersion makes the libraries in dir, which are linked from an install, give a version that starts with other characters.
func replaceVersion(dir, install, start string) {
	path, version := must(libraryIn(dir)).Llama, versionOf(install)
	data := must(os.ReadFile(must(libraryIn(install)).Llama))
	check(os.Remove(path))
	check(os.WriteFile(path, bytes.ReplaceAll(data, []byte("\x00"+version+"\x00"), []byte("\x00"+start+version[len(start):]+"\x00")), 0o644))
}

// privateVerdicts gives children a cache that has only that install.
func privateVerdicts(t *testing.T, install string) {
	cache := filepath.Join(freshCache(t), "llama.cpp")
	check(os.MkdirAll(cache, 0o755))
	check(os.Symlink(install, filepath.Join(cache, filepath.Base(install))))
}

func under(loader string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Path, cmd.Args = loader, append([]string{loader}, loaderArgs(loader, cmd.Args[0], cmd.Path, nil)...)
	return cmd
}

func TestChosenFolderUnderAnotherLoader(t *testing.T) {
	debian := realDebian(t)
	dir := linkLibraries(t, debian)
	t.Setenv("BIGMOE_LLAMA_DIR", dir)
	if r := reportOf(under(bundledLoader(debian), helper("load"))); r.Origin != FromEnvironment || r.Dir != dir {
		t.Errorf("loaded %+v: %s", r.Install, r.Error)
	}
	freshCache(t)
	replaceVersion(dir, debian, "0.1")
	if r := reportOf(under(bundledLoader(debian), helper("load"))); !strings.Contains(r.Error, "needs "+release.Oldest) {
		t.Errorf("with an old version, loaded %+v: %s", r.Install, r.Error)
	}
}

// Where this system's C library is too old for Debian's build, the proof must run through the one that came with it.
func TestDebianThatHasMovedIsProved(t *testing.T) {
	debian := realDebian(t)
	moved := source{FromDebian, "debian", "", func(_ context.Context, dir string, _ Options) (string, error) {
		check(errors.Join(os.CopyFS(dir, os.DirFS(debian)), os.Remove(filepath.Join(dir, manifestName))))
		replaceVersion(dir, debian, "9")
		return "9" + versionOf(debian)[1:], nil
	}}
	freshCache(t)
	dir := must(moved.ensure(t.Context(), Options{}))
	if r := reportOf(helper("load")); r.Install != (Install{FromDebian, dir, true}) || !strings.HasPrefix(r.Version, versionOf(dir)+"+") {
		t.Errorf("loaded %+v %s: %s", r.Install, r.Version, r.Error)
	}
}

func TestSystemCopyIsProvedAndUsed(t *testing.T) {
	debian := realDebian(t)
	prefix := t.TempDir()
	cellar := filepath.Join(prefix, "Cellar", "ggml", "1") // as Homebrew has it
	for _, dir := range []string{prefix + "/bin", prefix + "/lib", cellar + "/lib", cellar + "/libexec"} {
		check(os.MkdirAll(dir, 0o755))
	}
	for _, path := range matches(debian, "libllama.*", "libggml*") {
		if name := filepath.Base(path); strings.Contains(name, "cpu") {
			check(os.Symlink(path, filepath.Join(cellar, "libexec", name)))
		} else {
			check(os.WriteFile(filepath.Join(cellar, "lib", name), must(os.ReadFile(path)), 0o644))
			check(os.Symlink(filepath.Join(cellar, "lib", name), filepath.Join(prefix, "lib", name)))
		}
	}
	check(os.WriteFile(prefix+"/bin/llama-server", nil, 0o755))
	t.Setenv("PATH", prefix+"/bin")
	if dirs := systemDirs(); slices.ContainsFunc(dirs[:slices.Index(dirs, prefix+"/lib")], func(dir string) bool { _, err := libraryIn(dir); return err == nil }) {
		t.Skip("this machine has a llama.cpp of its own, which comes first")
	}
	freshCache(t)
	if r := reportOf(under(bundledLoader(debian), helper("load"))); r.Install != (Install{FromSystem, prefix + "/lib", true}) {
		t.Errorf("loaded %+v: %s", r.Install, r.Error)
	}
}

func TestBesideTheExecutable(t *testing.T) {
	debian := realDebian(t)
	dir := linkLibraries(t, debian)
	check(os.WriteFile(dir+"/program", must(os.ReadFile(must(Executable()))), 0o755))
	link := t.TempDir() + "/link"
	check(os.Symlink(dir+"/program", link))
	start := func() report {
		cmd := helper("load")
		cmd.Path, cmd.Dir = link, dir
		return reportOf(under(bundledLoader(debian), cmd))
	}
	if r := start(); r.Origin != BesideExecutable || r.Dir != dir {
		t.Errorf("loaded %+v: %s", r.Install, r.Error)
	}
	privateVerdicts(t, debian)
	replaceVersion(dir, debian, "0.1")
	if r := start(); r.Origin != FromDebian || strings.Contains(r.Mapped, dir+"/lib") {
		t.Errorf("beside an old version, loaded %+v: %s\n%s", r.Install, r.Error, r.Mapped)
	}
}

func TestNoRestartLoop(t *testing.T) {
	debian := realDebian(t)
	// This "loader" leads to a real one, under which the libraries still cannot be loaded.
	dir := folderOf(t, append(brokenBuild(t, "libllama.so.0"), member{
		name: "ld-linux-test.so.2",
		body: "#!/bin/sh\n[ -z \"$RESTARTED\" ] || exit 9\nshift 2\nRESTARTED=1 exec \"$LOADER\" --library-path \"${LOADER%/*}/runtime\" \"$@\"\n",
	}))
	t.Setenv("LOADER", bundledLoader(debian))
	t.Setenv("BIGMOE_LLAMA_DIR", dir)
	if r := reportOf(helper("load")); r.Loader == "" || !strings.Contains(r.Error, "libX.so.6") {
		t.Errorf("under %q: %s", r.Loader, r.Error)
	}
}
