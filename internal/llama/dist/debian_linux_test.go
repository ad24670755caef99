package dist

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func need(t *testing.T, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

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
	for _, c := range []struct {
		llama, ggml string
		known       bool
	}{
		{"1%3a" + pinnedLlama + "+dfsg-2", pinnedGGML + "-1", true},
		{pinnedLlama + "-3+b1", pinnedGGML + "-1+b2", true},
		{"1%3a99.0.0+dfsg-1", pinnedGGML + "-1", false},
		{"1%3a" + pinnedLlama + "+dfsg-2", "99.0.0-1", false},
		{pinnedLlama + "+git20270101-1", pinnedGGML + "-1", false},
	} {
		debs := must(parseOffers(fmt.Sprintf("'uri' libllama0_%s_amd64.deb 7 SHA256:0\n'uri' libggml0_%s_amd64.deb 8 SHA256:0\n", c.llama, c.ggml)))
		if err := checkDebianVersions(debs); (err == nil) != c.known || err != nil && !strings.Contains(err.Error(), "update BigMoe") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if debs, err := parseOffers("'uri' other.deb 7\n"); err == nil {
		t.Errorf("read %v from a malformed line", debs)
	}
}

// withAptSources makes apt see a machine that has only the given source, lists that were never
// updated, a hook, and a careless configuration.
func withAptSources(t *testing.T, sources string) (hookRan func() bool) {
	_, err := exec.LookPath("apt-get")
	need(t, err)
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
			fmt.Fprintf(w, "Codename: %s\nDate: Thu, 01 Jan 2026 00:00:00 UTC\nComponents: main\n", debianSuite)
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
	if _, err := debianLibraries.install(t.Context(), Options{}); !errors.As(err, new(unavailableError)) || !strings.Contains(err.Error(), "is not signed") {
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
		if _, err := debianLibraries.install(t.Context(), Options{}); !errors.As(err, new(unavailableError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		t.Setenv("PATH", "")
	}
}
