package dist

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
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

func goodBuild(t *testing.T) []member { return fakeBuild(t, pinnedLlama, pinnedGGML, "") }

func folderOf(t *testing.T, members []member) string {
	dir := t.TempDir()
	check(unpack(dir, tarEntries(tarball(members...))))
	return dir
}

func served(t *testing.T, origin Origin, members []member) source {
	return source{origin, string(origin), serve(t, "x.tar.gz", tarball(members...), nil).fill}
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

	for _, s.chosen = range []string{t.TempDir(), "/no/such/folder", folderOf(t, fakeBuild(t, pinnedLlama, pinnedGGML, "libllama.so.0"))} {
		if _, err := s.run(t.Context()); !strings.Contains(fmt.Sprint(err), "BIGMOE_LLAMA_DIR") {
			t.Errorf("%s: got %v, want a refusal", s.chosen, err)
		}
	}
}

func TestForeignBuildsArePassedOver(t *testing.T) {
	freshCache(t)
	sources := []source{served(t, FromUpstream, goodBuild(t))}
	for name, members := range map[string][]member{
		"other llama.cpp":   fakeBuild(t, "1"+pinnedLlama, pinnedGGML, ""),
		"other ggml":        fakeBuild(t, pinnedLlama, pinnedGGML+"1", ""),
		"nightly":           fakeBuild(t, pinnedLlama+"-dev", pinnedGGML+"\x00abcdef012", ""),
		"unloadable":        fakeBuild(t, pinnedLlama, pinnedGGML, "libllama.so.0"),
		"unloadable on CPU": fakeBuild(t, pinnedLlama, pinnedGGML, "libggml-cpu-x.so"),
		"no CPU backend":    slices.DeleteFunc(goodBuild(t), func(m member) bool { return m.name == "libggml-cpu-x.so" }),
	} {
		t.Run(name, func(t *testing.T) {
			freshCache(t)
			dir := folderOf(t, members)
			expectOrigin(t, search{beside: dir, system: []string{dir}, sources: sources}, FromUpstream)
		})
	}
	pinnedNightly := fakeBuild(t, pinnedLlama+"-dev", pinnedGGML+"\x00"+pinnedCommit+"5c", "")
	expectOrigin(t, search{beside: folderOf(t, pinnedNightly)}, BesideExecutable)
}

func TestSystemLayouts(t *testing.T) {
	for _, backends := range []string{"lib/ggml/backends0/", "bin/"} {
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
	unloadable := served(t, FromUpstream, fakeBuild(t, pinnedLlama, pinnedGGML, "libggml-cpu-x.so"))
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
	s := search{sources: []source{served(t, FromDebian, append(fakeBuild(t, pinnedLlama, pinnedGGML, "libllama.so.0"), loader))}}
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
