//go:build linux

package android

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAdapt(t *testing.T) {
	home := t.TempDir()
	for given, want := range map[string]string{home: home, "": os.TempDir(), filepath.Join(home, "missing"): os.TempDir()} {
		t.Setenv("HOME", given)
		if Adapt(); os.Getenv("HOME") != want {
			t.Errorf("HOME=%q became %q", given, os.Getenv("HOME"))
		}
	}
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for _, host := range []string{"localhost", "127.1"} { // only the C library takes the second
		response, err := http.Get(strings.Replace(server.URL, "127.0.0.1", host, 1))
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
	}
}

func TestLookup(t *testing.T) {
	for _, host := range []string{"192.0.2.7", "2001:db8::7"} {
		if got, err := lookup(host); err != nil || len(got) != 1 || got[0].String() != host {
			t.Errorf("%s: %v, %v", host, got, err)
		}
	}
	if _, err := dial(t.Context(), "tcp", ":1"); !errors.As(err, new(*net.DNSError)) {
		t.Errorf("an empty name gave %v", err)
	}
}
