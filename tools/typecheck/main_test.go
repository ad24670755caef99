package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestEachTargetHasItsOwnFaults(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"go.mod":            "module p\ngo 1.26",
		"p.go":              "package p\nimport \"math/bits\"\nfunc f() int { return bits.Len(1) }",
		"p_android.go":      "package p\nimport \"math/bits\"\nfunc g() string { return bits.Len(1) }",
		"p_plan9.go":        "package p\nimport _ \"p/absent\"",
		"p_windows_test.go": "package p\nfunc h() { missing() }",
	} {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for target, want := range map[string]string{
		"darwin/amd64":  "<nil>",
		"android/arm64": "p_android.go:3",
		"plan9/amd64":   "could not import p/absent",
		"windows/arm64": "undefined: missing",
	} {
		if got := fmt.Sprint(newChecker().check(target)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", target, got, want)
		}
	}
}
