// Package testenv decides what becomes of a test on a machine that lacks something.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// Need skips the test if err says that something cannot be had. CI must have everything, so there the test fails.
func Need(t testing.TB, err error) {
	t.Helper()
	if err == nil {
		return
	}
	if os.Getenv("CI") != "" {
		t.Fatal(err)
	}
	t.Skip(err)
}

// Program returns the path of a program that the test needs, by the first of its names that is on the PATH.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Need(t, fmt.Errorf("%s is not on the PATH", names[0]))
	return ""
}
