//go:build linux

// Package android makes up for what a Go program without cgo lacks on Android. It builds on any
// Linux, where it is tested.
package android

import (
	"net/http"
	"os"

	"golang.org/x/sys/unix"
)

// Adapt gives the process a home folder, DNS and current root certificates. Every HTTP client that
// uses http.DefaultTransport gains by it.
func Adapt() {
	if unix.Access(os.Getenv("HOME"), unix.W_OK) != nil { // as in adb's shell
		_ = os.Setenv("HOME", os.TempDir())
	}
	// Go knows only the folder in /system, which Android 14 and later no longer update.
	const roots = "/apex/com.android.conscrypt/cacerts"
	if entries, _ := os.ReadDir(roots); len(entries) > 0 && os.Getenv("SSL_CERT_DIR") == "" {
		_ = os.Setenv("SSL_CERT_DIR", roots)
	}
	http.DefaultTransport.(*http.Transport).DialContext = dial
}
