// Command android-go runs a go command for android/arm64, with neither cgo nor the NDK:
//
//	go run ./tools/android-go build -o bigmoe -ldflags=-s ./cmd/bigmoe
//	go run ./tools/android-go vet ./...
//
// purego wants cgo on Android, so the command sees a copy of it that binds Android's C library the
// way it binds glibc. The copy is kept in .tools.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const purego = "github.com/ebitengine/purego"

var edits = []struct{ file, old, new string }{
	{"dlfcn_android.go", "package purego", "//go:build ignore\n\npackage purego"},
	{"dlfcn.go", " && !android", ""},
	{"dlfcn_linux.go", "//go:build !android", ""},
	{"dlfcn_nocgo_linux.go", `"libdl.so.2"`, `"libdl.so"`},
	{"internal/fakecgo/zsymbols_linux.go", `"libc.so.6"`, `"libc.so"`},
	{"internal/fakecgo/zsymbols_linux.go", `"libpthread.so.0"`, `"libc.so"`},
	{"internal/fakecgo/zsymbols_linux.go", ` __errno_location "`, ` __errno "`},
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "android-go:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New("name a go command, as in: android-go build ./cmd/bigmoe")
	}
	work, err := os.MkdirTemp("", "android-go")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	modfile := filepath.Join(work, "go.mod")
	if err := writeModfile(modfile); err != nil {
		return err
	}
	cmd := exec.Command("go", slices.Insert(args, 1, "-modfile="+modfile)...)
	cmd.Env = append(os.Environ(), "GOOS=android", "GOARCH=arm64", "CGO_ENABLED=0")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// writeModfile writes the project's go.mod with purego replaced, and its go.sum beside it.
func writeModfile(modfile string) error {
	root, err := goOutput("list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return err
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(filepath.Dir(modfile), name), data, 0o644); err != nil {
			return err
		}
	}
	source, err := goOutput("list", "-f", "{{.Dir}}", purego)
	if err != nil {
		return err
	}
	// Relative and the same each time, since it is written into the program and keys the build cache.
	patched := fmt.Sprintf("./.tools/%s-android-%.4x", strings.ReplaceAll(filepath.Base(source), "@", "-"), sha256.Sum256(fmt.Append(nil, edits)))
	if err := patch(source, filepath.Join(root, patched)); err != nil {
		return err
	}
	_, err = goOutput("mod", "edit", "-replace", purego+"="+patched, modfile)
	return err
}

// patch makes dir an edited copy of source, unless it exists.
func patch(source, dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	staging := fmt.Sprintf("%s.%d", dir, os.Getpid())
	defer os.RemoveAll(staging)
	if err := os.CopyFS(staging, os.DirFS(source)); err != nil {
		return err
	}
	for _, edit := range edits {
		path := filepath.Join(staging, edit.file)
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if !bytes.Contains(text, []byte(edit.old)) {
			return fmt.Errorf("purego's %s no longer has %q: update the edits in tools/android-go", edit.file, edit.old)
		}
		if err := os.WriteFile(path, bytes.ReplaceAll(text, []byte(edit.old), []byte(edit.new)), 0o644); err != nil {
			return err
		}
	}
	return os.Rename(staging, dir)
}

func goOutput(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}
