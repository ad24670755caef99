package dist

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/llama/release"
	"github.com/bigmoe/bigmoe/internal/sys/testenv"
)

func TestDebianMirrors(t *testing.T) {
	got := debianMirrors(`https://vendor.example/linux/debian/ stable
http://mirror.example/debian-security/ main
mirror+file:/etc/apt/mirrors/debian.list/ main
http://mirror.example/debian/ main
http://mirror.example/debian/ main
http://mirror.example/ubuntu/ main
http://flat.example/debian/ $(COMPONENT)
`)
	if want := []string{"http://mirror.example/debian/", "mirror+file:/etc/apt/mirrors/debian.list/"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestDebianVersions(t *testing.T) {
	for version, want := range map[string]string{"1%3a0.7.0+dfsg-2": "0.7.0", "0.9.0-3+b1": "0.9.0", "1%3a12.0.1+git20270101-1": "12.0.1", "b1-1": ""} {
		debs := must(parseOffers(fmt.Sprintf("'uri' libggml1_3.0.0-1_amd64.deb 8 SHA256:0\n'uri' libllama1_%s_amd64.deb 7 SHA256:0\n", version)))
		if got, err := debianRelease(debs); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", version, got, err)
		}
	}
	if debs, err := parseOffers("'uri' other.deb 7\n"); err == nil {
		t.Errorf("read %v from a malformed line", debs)
	}
}

// withAptSources makes apt see a machine that has only the given source, lists that were never
// updated, a hook, and a careless configuration.
func withAptSources(t *testing.T, sources string) (hookRan func() bool) {
	testenv.Program(t, "apt-get")
	dir := t.TempDir()
	check(os.WriteFile(dir+"/sources.list", []byte(sources), 0o644))
	check(os.WriteFile(dir+"/config", fmt.Appendf(nil, `Dir::Etc "%[1]s"; Dir::State "%[1]s"; Dir::Cache "%[1]s";
APT::Update::Pre-Invoke { "touch %[1]s/hook"; };
Acquire::http::Proxy "DIRECT"; Acquire::AllowInsecureRepositories "true"; APT::Get::AllowUnauthenticated "true";
`, dir), 0o644))
	t.Setenv("APT_CONFIG", dir+"/config")
	freshCache(t)
	return func() bool { return firstFile(dir, "hook") != "" }
}

func TestUnsignedMirrorIsRefused(t *testing.T) {
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch filepath.Base(r.URL.Path) {
		case "Release":
			fmt.Fprintf(w, "Codename: %s\nDate: Thu, 01 Jan 2026 00:00:00 UTC\nComponents: main\n", release.DebianSuite)
		case "InRelease", "Release.gpg":
			http.NotFound(w, r)
		default:
			t.Errorf("apt went on to ask for %s", r.URL)
			http.NotFound(w, r)
		}
	}))
	defer mirror.Close()
	hookRan := withAptSources(t, "deb "+mirror.URL+"/debian stable main\n")
	t.Setenv("LC_ALL", "C")
	if _, err := debianLibraries.ensure(t.Context(), Options{}); !errors.As(err, new(unavailableError)) || !strings.Contains(err.Error(), "is not signed") {
		t.Errorf("got %v", err)
	}
	if hookRan() {
		t.Error("the machine's update hook ran")
	}
	expectNoInstall(t, debianLibraries)
}

func TestNoDebianHere(t *testing.T) {
	withAptSources(t, "")
	for _, want := range []string{"no Debian mirror", "no apt"} {
		if _, err := debianLibraries.ensure(t.Context(), Options{}); !errors.As(err, new(unavailableError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		t.Setenv("PATH", "")
	}
}

// With release 1.0.0 the libraries' packages get other names.
func TestDebianPackagesAreFollowedWhenRenamed(t *testing.T) {
	withAptSources(t, "")
	mirror, index := t.TempDir(), ""
	for name, depends := range map[string]string{
		"libllama-dev": "libllama1, libggml-dev", "libggml-dev": "libggml1, libc6-dev", "libllama1": "libggml1, libssl4, libstdc++6", "libggml1": "libgomp1",
		"libgomp1": "gcc-17-base, libc6", "libstdc++6": "libc6", "libssl4": "libc6", "libc6-dev": "libc6", "gcc-17-base": "libc6", "libc6": "libgcc-s1", "libgcc-s1": "libc6",
	} {
		index += fmt.Sprintf("Package: %[1]s\nVersion: 1.0.0-1\nArchitecture: amd64\nDepends: %[2]s\nFilename: %[1]s.deb\nSize: 1\nSHA256: %064[3]d\n\n", name, depends, 0)
	}
	check(os.WriteFile(mirror+"/Packages", []byte(index), 0o644))
	a := apt{t.TempDir(), "amd64"}
	check(errors.Join(os.MkdirAll(a.dir+"/lists/partial", 0o755), os.Mkdir(a.dir+"/empty", 0o755), os.WriteFile(a.dir+"/apt.conf", []byte(aptConfig), 0o644),
		os.WriteFile(a.dir+"/sources.list", []byte("deb [trusted=yes] file:"+mirror+" ./\n"), 0o644)))
	must(a.run(t.Context(), "apt-get", "update"))
	var names []string
	for _, d := range must(debianPackages{arch: "amd64"}.list(t.Context(), a)) {
		names = append(names, d.name)
	}
	if slices.Sort(names); !slices.Equal(names, []string{"libc6", "libgcc-s1", "libggml1", "libgomp1", "libllama1", "libstdc++6"}) {
		t.Errorf("it would download %q", names)
	}
}
