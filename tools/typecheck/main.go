// Command typecheck checks the types of every package below the working directory, and of its tests, for other platforms:
//
//	go run ./tools/typecheck darwin/amd64 android/arm64
//
// It compiles nothing and checks only the declarations of dependencies, so it takes a fraction of go vet's time.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	c := newChecker()
	for _, target := range os.Args[1:] {
		if err := c.check(target); err != nil {
			fmt.Fprintf(os.Stderr, "%s:\n%v\n", target, err)
			os.Exit(1)
		}
		fmt.Println("the types are right for", target)
	}
}

// A listing is what go list says of a package, or of a variant of it that a test needs.
type listing struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	DepOnly         bool
}

// list returns each package after those that it imports.
func list(goos, goarch string) ([]listing, error) {
	cmd := exec.Command("go", "list", "-e", "-deps", "-test", "-json=ImportPath,Dir,GoFiles,ImportMap,DepOnly", "./...")
	cmd.Env = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	var listings []listing
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var l listing
		if err := decoder.Decode(&l); err != nil {
			return nil, err
		}
		if !strings.HasSuffix(l.ImportPath, ".test") { // a test's generated main
			listings = append(listings, l)
		}
	}
	return listings, nil
}

// A checker keeps the files that it has parsed, since targets share most of them.
type checker struct {
	positions *token.FileSet
	parsed    map[string]*ast.File
}

func newChecker() checker { return checker{token.NewFileSet(), map[string]*ast.File{}} }

func (c checker) parse(l listing) (files []*ast.File, err error) {
	for _, name := range l.GoFiles {
		path := filepath.Join(l.Dir, name)
		if c.parsed[path] == nil {
			if c.parsed[path], err = parser.ParseFile(c.positions, path, nil, parser.SkipObjectResolution); err != nil {
				return nil, err
			}
		}
		files = append(files, c.parsed[path])
	}
	return files, nil
}

// check reports no faults of dependencies: purego has some on Android, until tools/android-go has edited it.
func (c checker) check(target string) error {
	goos, goarch, _ := strings.Cut(target, "/")
	listings, err := list(goos, goarch)
	if err != nil {
		return err
	}
	checked := map[string]*types.Package{}
	var faults []error
	for _, l := range listings {
		files, err := c.parse(l)
		if err != nil {
			return err
		}
		config := types.Config{
			Importer:         importer{checked, l.ImportMap},
			Sizes:            types.SizesFor("gc", goarch),
			IgnoreFuncBodies: l.DepOnly,
			Error: func(fault error) {
				if !l.DepOnly {
					faults = append(faults, fault)
				}
			},
		}
		checked[l.ImportPath], _ = config.Check(l.ImportPath, c.positions, files, nil) // Error has seen every fault
	}
	return errors.Join(faults...)
}

type importer struct {
	checked  map[string]*types.Package
	variants map[string]string
}

func (i importer) Import(path string) (*types.Package, error) {
	if path == "unsafe" {
		return types.Unsafe, nil
	}
	pkg := i.checked[cmp.Or(i.variants[path], path)]
	if pkg == nil || pkg.Name() == "" {
		return nil, errors.New("it has no files for this target")
	}
	return pkg, nil
}
