package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "_" + p.arch }

func (p platform) executable() string {
	if p.os == "windows" {
		return "bigmoe.exe"
	}
	return "bigmoe"
}

// goCommand runs go for the platform.
func (p platform) goCommand(args ...string) ([]byte, error) {
	if p.os == "android" {
		return output([]string{"CGO_ENABLED=0"}, "go", append([]string{"run", "./tools/android-go"}, args...)...)
	}
	return output([]string{"CGO_ENABLED=0", "GOOS=" + p.os, "GOARCH=" + p.arch}, "go", args...)
}

// A program is bigmoe for one platform.
type program struct {
	path   string
	code   []byte
	docs   []file // that every package of it carries
	manual []file // what the README links to, which the app has no way to show
}

func (r *release) program(p platform) (program, error) {
	if built, ok := r.programs[p]; ok {
		return built, nil
	}
	built := program{path: filepath.Join(r.work, p.String(), p.executable())}
	var err error
	if built.docs, err = readFiles("LICENSE", "README.md"); err != nil {
		return built, err
	}
	if built.manual, err = readFiles("CHANGELOG.md", "CONTRIBUTING.md", "docs"); err != nil {
		return built, err
	}
	notices, err := dependencyLicences(p)
	if err != nil {
		return built, err
	}
	built.docs = append(built.docs, file{"THIRD-PARTY-LICENSES", notices, 0o644})
	stamp := "-ldflags=-s -X github.com/bigmoe/bigmoe.releaseVersion=v" + r.version.bare
	if _, err := p.goCommand("build", "-trimpath", stamp, "-o", built.path, "./cmd/bigmoe"); err != nil {
		return built, err
	}
	built.code, err = os.ReadFile(built.path)
	r.programs[p] = built
	return built, err
}

// readFiles reads files of the checkout, and all that is in folders of it.
func readFiles(names ...string) (files []file, err error) {
	checkout := os.DirFS(".")
	for _, name := range names {
		err := fs.WalkDir(checkout, name, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(checkout, path)
			files = append(files, file{path, data, 0o644})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

var licenceName = regexp.MustCompile(`LICEN[CS]E|COPYING|NOTICE`)

// dependencyLicences gathers the licences of what is built into the program: modules, and the page's libraries.
func dependencyLicences(p platform) ([]byte, error) {
	list, err := p.goCommand("list", "-deps", "-f", `{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}`, "./cmd/bigmoe")
	if err != nil {
		return nil, err
	}
	var notices bytes.Buffer
	for _, line := range append(slices.Compact(slices.Sorted(strings.Lines(string(list)))), "page web/vendor") {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !licenceName.MatchString(entry.Name()) {
				continue
			}
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&notices, "== %s: %s\n\n%s\n", module, entry.Name(), text)
		}
	}
	return notices.Bytes(), nil
}

// shells says where each shell's completions go. Debian has no folder for PowerShell's.
var shells = []struct{ name, inArchive, inDebian string }{
	{"bash", "bigmoe.bash", "usr/share/bash-completion/completions/bigmoe"},
	{"zsh", "_bigmoe", "usr/share/zsh/vendor-completions/_bigmoe"},
	{"fish", "bigmoe.fish", "usr/share/fish/vendor_completions.d/bigmoe.fish"},
	{"powershell", "bigmoe.ps1", ""},
}

func (r *release) generateCompletions() (map[string][]byte, error) {
	host, err := r.program(platform{runtime.GOOS, runtime.GOARCH})
	if err != nil {
		return nil, err
	}
	scripts := map[string][]byte{}
	for _, shell := range shells {
		if scripts[shell.name], err = output(nil, host.path, "completion", shell.name); err != nil {
			return nil, err
		}
	}
	return scripts, nil
}
