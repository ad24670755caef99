package dist

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe/internal/llama/release"
	"github.com/bigmoe/bigmoe/internal/sys/testenv"
)

// fakeBuild imitates a llama.cpp with copies of a small system library that end in the given
// strings. The file called broken depends on a library that does not exist.
func fakeBuild(t *testing.T, llamaVersion, ggmlStrings, broken string) []member {
	libc := mappedFile(func(m mapping) bool { return filepath.Base(m.path) == "libc.so.6" })
	elf, err := os.ReadFile(filepath.Join(filepath.Dir(libc), "libdl.so.2"))
	if err != nil {
		t.Skip("not glibc:", err)
	}
	var members []member
	for name, text := range map[string]string{"libllama.so.0": llamaVersion, "libggml.so.0": "", "libggml-base.so.0": ggmlStrings, "libggml-cpu-x.so": ""} {
		body := string(elf) + "\x00" + text + "\x00"
		if name == broken {
			body = strings.ReplaceAll(body, "libc.so.6", "libX.so.6")
		}
		members = append(members, member{name: name, body: body})
	}
	return members
}

func goodBuild(t *testing.T) []member { return brokenBuild(t, "") }

func brokenBuild(t *testing.T, broken string) []member {
	return fakeBuild(t, release.Pinned, pinnedGated.GGML, broken)
}

func folderOf(t *testing.T, members []member) string {
	dir := t.TempDir()
	check(unpack(dir, tarEntries(tarball(members...))))
	return dir
}

func served(t *testing.T, origin Origin, members []member) source {
	src := serve(t, "x.tar.gz", tarball(members...), nil).source()
	src.origin, src.name = origin, string(origin)
	return src
}

func expectOrigin(t *testing.T, s search, want Origin) {
	t.Helper()
	if c, err := s.run(t.Context()); err != nil || c.Origin != want {
		t.Errorf("got %+v, %v; want %s", c.Install, err, want)
	}
}

func TestSearchOrder(t *testing.T) {
	freshCache(t)
	good := goodBuild(t)
	s := search{sources: []source{served(t, FromUpstream, good)}, system: []string{t.TempDir(), folderOf(t, good)}}
	expectOrigin(t, s, FromSystem)
	expectOrigin(t, search{sources: s.sources}, FromUpstream) // installs
	expectOrigin(t, s, FromUpstream)
	s.beside = folderOf(t, good)
	expectOrigin(t, s, BesideExecutable)
	s.chosen = folderOf(t, good)
	expectOrigin(t, s, FromEnvironment)

	for _, s.chosen = range []string{t.TempDir(), "/no/such/folder", folderOf(t, brokenBuild(t, "libllama.so.0"))} {
		if _, err := s.run(t.Context()); !strings.Contains(fmt.Sprint(err), "BIGMOE_LLAMA_DIR") {
			t.Errorf("%s: got %v, want a refusal", s.chosen, err)
		}
	}
}

func TestUnprovedBuildsArePassedOver(t *testing.T) {
	freshCache(t)
	sources := []source{served(t, FromUpstream, goodBuild(t))}
	for name, members := range map[string][]member{
		"other llama.cpp":   fakeBuild(t, "1"+release.Pinned, pinnedGated.GGML, ""),
		"other ggml":        fakeBuild(t, release.Pinned, pinnedGated.GGML+"1", ""),
		"nightly":           fakeBuild(t, release.Pinned+"-dev", pinnedGated.GGML+"\x00abcdef012", ""),
		"unloadable":        brokenBuild(t, "libllama.so.0"),
		"unloadable on CPU": brokenBuild(t, "libggml-cpu-x.so"),
		"no CPU backend":    slices.DeleteFunc(goodBuild(t), func(m member) bool { return m.name == "libggml-cpu-x.so" }),
	} {
		t.Run(name, func(t *testing.T) {
			freshCache(t)
			dir := folderOf(t, members)
			expectOrigin(t, search{beside: dir, system: []string{dir}, sources: sources}, FromUpstream)
		})
	}
	pinnedNightly := fakeBuild(t, release.Pinned+"-dev", pinnedGated.GGML+"\x00"+pinnedGated.Commit+"5c", "")
	expectOrigin(t, search{beside: folderOf(t, pinnedNightly)}, BesideExecutable)
}

func TestSystemLayouts(t *testing.T) {
	for _, backends := range []string{"lib/ggml/backends0/", "lib/ggml/", "bin/", "libexec/"} {
		members := goodBuild(t)
		for i, m := range members {
			members[i].name = "lib/" + m.name
			if m.name == "libggml-cpu-x.so" {
				members[i].name = backends + m.name
			}
		}
		prefix := folderOf(t, members)
		c, err := search{system: []string{filepath.Join(prefix, "lib")}}.run(t.Context())
		if err != nil || c.library.Backends != filepath.Join(prefix, backends) {
			t.Errorf("%s: got %+v, %v", backends, c, err)
		}
	}
}

func TestWorkingDirectoryIsNotSearched(t *testing.T) {
	t.Setenv("LD_LIBRARY_PATH", ":.:lib:/absolute")
	if dirs := systemDirs(); dirs[0] != "/absolute" {
		t.Errorf("searches %q", dirs)
	}
}

func TestFallback(t *testing.T) {
	second := served(t, FromDebian, goodBuild(t))
	missing := serve(t, "x.tar.gz", nil, http.NotFound).source()
	unloadable := served(t, FromUpstream, brokenBuild(t, "libggml-cpu-x.so"))
	for _, first := range []source{missing, unloadable, upstream{}.source()} {
		freshCache(t)
		expectOrigin(t, search{sources: []source{first, second}}, FromDebian)
		first.fill = nil // the next start must not try it again
		expectOrigin(t, search{sources: []source{first, second}}, FromDebian)
	}

	freshCache(t)
	_, err := search{sources: []source{missing, unloadable}}.run(t.Context())
	for _, want := range []string{"404", "libX.so.6", "BIGMOE_LLAMA_DIR"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}

	freshCache(t)
	altered := serve(t, "x.tar.gz", []byte("pinned"), func(http.ResponseWriter, *http.Request) {}).source()
	if _, err := (search{sources: []source{altered, second}}).run(t.Context()); !errors.Is(err, errWrongHash) {
		t.Errorf("after a wrong hash: %v", err)
	}
}

func TestRestartOnlyWhenNeededAndAllowed(t *testing.T) {
	loader := member{name: "ld-linux-test.so.2"}
	loadable := folderOf(t, append(goodBuild(t), loader))
	if c, err := (search{chosen: loadable, opts: Options{MayRestart: true}}).run(t.Context()); err != nil || c.loader != "" {
		t.Errorf("on a system that is new enough: %+v, %v", c, err)
	}

	freshCache(t)
	s := search{sources: []source{served(t, FromDebian, append(brokenBuild(t, "libllama.so.0"), loader))}}
	if _, err := s.run(t.Context()); !errors.Is(err, ErrRestartNeeded) {
		t.Errorf("without MayRestart: %v", err)
	}
	s.opts.MayRestart = true
	if c, err := s.run(t.Context()); err != nil || c.loader != filepath.Join(c.Dir, loader.name) {
		t.Errorf("with MayRestart: %+v, %v", c, err)
	}
	t.Setenv("BIGMOE_CACHE_DIR", filepath.Join(t.TempDir(), "a:b"))
	if _, err := s.run(t.Context()); !strings.Contains(fmt.Sprint(err), "colon") {
		t.Errorf("with a colon in the path: %v", err)
	}
}

func TestSourceVariable(t *testing.T) {
	for value, want := range map[string][]Origin{
		"": {FromUpstream, FromDebian}, "upstream": {FromUpstream}, " Debian\r": {FromDebian}, "conda": nil,
	} {
		t.Setenv("BIGMOE_LLAMA_SOURCE", value)
		s, err := newSearch(Options{})
		if (err != nil) != (want == nil) || !slices.EqualFunc(s.sources, want, func(s source, o Origin) bool { return s.origin == o }) {
			t.Errorf("%q: got %v, %v", value, s.sources, err)
		}
	}
}

func TestChosenFolderAsPeopleGiveIt(t *testing.T) {
	for _, below := range []string{"llama-b12359/", "lib/", "build/bin/"} {
		members := goodBuild(t)
		for i := range members {
			members[i].name = below + members[i].name
		}
		top := folderOf(t, members)
		t.Setenv("HOME", filepath.Dir(top))
		t.Setenv("BIGMOE_LLAMA_DIR", `"~/`+filepath.Base(top)+"\"\r")
		if c, err := must(newSearch(Options{})).run(t.Context()); err != nil || c.Dir != filepath.Join(top, below) {
			t.Errorf("%s: got %+v, %v", below, c.Install, err)
		}
	}
}

func TestLinkedBackendsAreLoadedFirst(t *testing.T) {
	members := goodBuild(t)
	ggml := &members[slices.IndexFunc(members, func(m member) bool { return m.name == "libggml.so.0" })]
	ggml.body += "libggml-base.so.0\x00libggml-cpu-x.so\x00ggml_backend_cpu_init\x00"
	dir := folderOf(t, append(members, member{name: "libggml-vulkan.so"}))
	if files := must(libraryIn(dir)).Files(); len(files) != 4 || files[1] != dir+"/libggml-cpu-x.so" {
		t.Errorf("it would load %q", files)
	}
	check(os.Remove(dir + "/libggml-cpu-x.so")) // the backend is now inside libggml
	expectOrigin(t, search{chosen: dir}, FromEnvironment)
}

func TestMissingOpenMPNamesItsPackage(t *testing.T) {
	cc := testenv.Program(t, "cc")
	dir, elsewhere := folderOf(t, goodBuild(t)), t.TempDir()
	must(output(exec.Command(cc, "-shared", "-o", elsewhere+"/x.so", "-Wl,-soname,no-libgomp.so.1", "-x", "c", os.DevNull)))
	check(os.Remove(dir + "/libggml-cpu-x.so"))
	must(output(exec.Command(cc, "-shared", "-o", dir+"/libggml-cpu-x.so", "-Wl,--no-as-needed", elsewhere+"/x.so")))
	if _, err := (search{chosen: dir}).run(t.Context()); !strings.Contains(fmt.Sprint(err), "libgomp1 on Debian") {
		t.Errorf("got %v", err)
	}
}

// installAsVersion1 leaves in the cache what commit 5818640 installed from a source.
func installAsVersion1(t *testing.T, name string) string {
	dir := filepath.Join(freshCache(t), "llama.cpp", "0.7.0-"+name+"-linux-"+runtime.GOARCH)
	check(os.MkdirAll(dir, 0o755))
	check(os.WriteFile(dir+".lock", nil, 0o600))
	var files []string
	for _, m := range fakeBuild(t, "0.7.0-dev", "0.27.0\x00620d2225c", "") {
		path := filepath.Join(dir, m.name)
		check(os.WriteFile(path, []byte(m.body), 0o644))
		files = append(files, fmt.Sprintf(`%q: {"size": %d, "modified_ns": 1, "sha256": %q}`, m.name, len(m.body), must(hashFile(path))))
	}
	check(os.WriteFile(dir+"/manifest.json", []byte(`{"format": 1, "files": {`+strings.Join(files, ",")+`}}`), 0o644))
	return dir
}

func TestInstallOfVersion1(t *testing.T) {
	expect := func(when, want string, sources ...source) {
		t.Helper()
		if c, err := (search{sources: sources}).run(t.Context()); err != nil || c.Dir != want {
			t.Errorf("%s: got %+v, %v; want %s", when, c.Install, err, want)
		}
	}
	online, offline, unasked := served(t, FromUpstream, goodBuild(t)), serve(t, "x.tar.gz", nil, http.NotFound).source(), upstream{}.source()
	unasked.fill = nil
	expect("Debian's", installAsVersion1(t, "debian"), unasked, source{FromDebian, "debian", "", nil})

	old := installAsVersion1(t, "upstream")
	expect("offline", old, offline)
	expect("on the same day", old, unasked)
	check(os.Chtimes(must(online.path("tried")), time.Time{}, time.Now().Add(-25*time.Hour)))
	expect("online", must(online.path(release.Pinned)), online)
	expect("afterwards", must(online.path(release.Pinned)), unasked)

	expect("if the new one cannot be loaded", installAsVersion1(t, "upstream"), served(t, FromUpstream, brokenBuild(t, "libllama.so.0")))
}

func TestRefusedDebianIsFetchedAgain(t *testing.T) {
	freshCache(t)
	offering := func(version string, members []member) search {
		return search{sources: []source{{FromDebian, "debian", "", func(_ context.Context, dir string, _ Options) (string, error) {
			return version, unpack(dir, tarEntries(tarball(members...)))
		}}}}
	}
	if _, err := offering("0.1.0", fakeBuild(t, "0.1.0", "", "")).run(t.Context()); !errors.As(err, new(refusedError)) {
		t.Errorf("got %v", err)
	}
	expectOrigin(t, offering(release.Pinned, goodBuild(t)), FromDebian)
}

func TestOfflineTheRefusalOfAnInstallIsTold(t *testing.T) {
	freshCache(t)
	src := source{FromDebian, "debian", "", func(_ context.Context, dir string, _ Options) (string, error) {
		return "0.1.0", unpack(dir, tarEntries(tarball(fakeBuild(t, "0.1.0", "", "")...)))
	}}
	must(src.ensure(t.Context(), Options{}))
	if _, err := (search{sources: []source{src}}).run(t.Context()); strings.Count(fmt.Sprint(err), "is refused") != 1 {
		t.Errorf("online: %v", err)
	}
	src.fill = func(context.Context, string, Options) (string, error) { return "", unavailable("no network") }
	if _, err := (search{sources: []source{src}}).run(t.Context()); !errors.As(err, new(refusedError)) || !strings.Contains(err.Error(), "no network") {
		t.Errorf("offline: %v", err)
	}
}
