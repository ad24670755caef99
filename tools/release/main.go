// Command release builds BigMoe's archives, Debian packages, APK and checksums. Run it from the top
// of the checkout; docs/contributing/releasing.md says what it needs.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// everything lists what a release holds, as kind:GOOS/GOARCH.
var everything = []string{
	"archive:linux/amd64", "archive:linux/arm64", "archive:darwin/amd64", "archive:darwin/arm64",
	"archive:windows/amd64", "archive:windows/arm64", "archive:android/arm64",
	"deb:linux/amd64", "deb:linux/arm64", "apk:android/arm64",
}

// A release is one run of this command.
type release struct {
	version     version
	out, work   string
	bundleLlama bool
	programs    map[platform]program
	completions map[string][]byte // by shell
}

// A file is one entry of an archive or a package.
type file struct {
	name string
	data []byte
	mode fs.FileMode
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("release: ")
	name := flag.String("version", "", "the `version`, as in v1.2.0 (default: the commit's tag, else v0.0.0-devel)")
	out := flag.String("out", "dist", "the `folder` to write to, which must be new or empty")
	only := flag.String("only", "", "build only these `kinds and platforms`, as in deb,darwin/arm64,archive:linux/amd64")
	noLlama := flag.Bool("no-llama", false, "leave llama.cpp out of the APK, which then downloads it on first launch")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: see -help", flag.Arg(0))
	}
	if err := run(*name, *out, *only, !*noLlama); err != nil {
		log.Fatal(err)
	}
}

func run(name, out, only string, bundleLlama bool) (err error) {
	r := &release{out: out, bundleLlama: bundleLlama, programs: map[platform]program{}}
	if r.version, err = chooseVersion(name); err != nil {
		return err
	}
	wanted, err := choose(only)
	if err != nil {
		return err
	}
	if _, err := os.Stat("cmd/bigmoe"); err != nil {
		return errors.New("run this from the top of the checkout")
	}
	if left, _ := os.ReadDir(out); len(left) > 0 {
		return fmt.Errorf("%s is not empty, and would mix two releases: delete it or name another with -out", out)
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	if r.work, err = os.MkdirTemp("", "bigmoe-release"); err != nil {
		return err
	}
	defer os.RemoveAll(r.work)
	if r.completions, err = r.generateCompletions(); err != nil {
		return err
	}

	builders := map[string]func(platform, program) (path string, err error){"archive": r.archive, "deb": r.deb, "apk": r.apk}
	var sums bytes.Buffer
	for _, item := range wanted {
		kind, target, _ := strings.Cut(item, ":")
		goos, goarch, _ := strings.Cut(target, "/")
		p := platform{goos, goarch}
		program, err := r.program(p)
		if err != nil {
			return fmt.Errorf("%s: %w", item, err)
		}
		path, err := builders[kind](p, program)
		if err != nil {
			return fmt.Errorf("%s: %w", item, err)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), filepath.Base(path))
		fmt.Println(path)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums.Bytes(), 0o644)
}

// choose returns the items that any of the comma-separated words names in whole or by one half.
func choose(only string) ([]string, error) {
	if only == "" {
		return everything, nil
	}
	var chosen []string
	for word := range strings.SplitSeq(only, ",") {
		word = strings.TrimSpace(word)
		named := slices.DeleteFunc(slices.Clone(everything), func(item string) bool {
			return item != word && !slices.Contains(strings.Split(item, ":"), word)
		})
		if len(named) == 0 {
			return nil, fmt.Errorf("-only: %q is none of %s, nor a half of one", word, strings.Join(everything, ", "))
		}
		chosen = append(chosen, named...)
	}
	slices.Sort(chosen)
	return slices.Compact(chosen), nil
}

// path names a file of the release.
func (r *release) path(platform, extension string) string {
	return filepath.Join(r.out, fmt.Sprintf("bigmoe_%s_%s%s", r.version.bare, platform, extension))
}

// output runs a command with more variables in its environment, and returns what it printed.
func output(env []string, name string, args ...string) ([]byte, error) {
	var complaints bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &complaints
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("%s is not installed: see docs/contributing/releasing.md", name)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", name, err, out, &complaints)
	}
	return out, nil
}

// inTurn runs commands until one fails.
func inTurn(env []string, commands ...[]string) error {
	for _, command := range commands {
		if _, err := output(env, command[0], command[1:]...); err != nil {
			return err
		}
	}
	return nil
}
