package dist

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
)

var (
	libraryPackages = []string{"libllama0", "libggml0", "libc6", "libgcc-s1", "libgomp1", "libstdc++6"}
	toolPackages    = []string{
		"libllama-dev", "libggml-dev", "llama.cpp-tools", "llama.cpp-tools-extra", "llama.cpp-tests",
		"libssl3t64", "libzstd1", "zlib1g",
	}

	debianLibraries = source{FromDebian, "debian", debianPackages{runtime.GOARCH, libraryPackages}.fill}
	// The tools have their own copy of the libraries, as the suite may move between two installs.
	debianTools = source{FromDebian, "tools", debianPackages{runtime.GOARCH, slices.Concat(libraryPackages, toolPackages)}.fill}
)

// Foreign returns a folder with Debian's llama.cpp and C library for another architecture, to be run
// under an emulator. It installs them into the cache on first use.
func Foreign(ctx context.Context, arch string) (string, error) {
	return source{FromDebian, "emulated-" + arch, debianPackages{arch, libraryPackages}.fill}.install(ctx, Options{})
}

type debianPackages struct {
	arch  string
	names []string
}

func (p debianPackages) fill(ctx context.Context, dir string, opts Options) error {
	work := filepath.Join(dir, "apt")
	opts.report("Reading Debian's package list", 0, 0)
	a, err := openApt(ctx, work, p.arch)
	if err != nil {
		return err
	}
	debs, err := a.offers(ctx, p.names)
	if err != nil {
		return err
	}
	if err := checkDebianVersions(debs); err != nil {
		return err
	}
	const task = "Downloading llama.cpp from Debian"
	var done, total int64
	for _, d := range debs {
		total += d.size
	}
	tree := filepath.Join(work, "tree")
	for _, d := range debs {
		opts.report(task, done, total)
		if err := a.unpack(ctx, d, tree); err != nil {
			return err
		}
		done += d.size
	}
	opts.report(task, total, total)
	if err := arrange(filepath.Join(tree, "usr"), dir, p.arch); err != nil {
		return err
	}
	return os.RemoveAll(work)
}

// debianVersion captures the release in a version such as 1:0.7.0+dfsg-2, but not in that of a
// snapshot, such as 0.7.0+git20270101-1.
var debianVersion = regexp.MustCompile(`^(?:\d+:)?([\d.]+)(?:\+dfsg\d*|\+ds\d*)?-[^-]+$`)

func checkDebianVersions(debs []deb) error {
	release := map[string]string{}
	for _, d := range debs {
		release[d.name] = debianVersion.ReplaceAllString(d.version, "$1")
	}
	if supported(release["libllama0"], func(ggml string) bool { return ggml == release["libggml0"] }) {
		return nil
	}
	return unavailable("Debian %s has moved to llama.cpp %s with ggml %s, which this BigMoe does not know: update BigMoe, "+
		"or set BIGMOE_LLAMA_DIR to a build of llama.cpp %s", debianSuite, release["libllama0"], release["libggml0"], pinnedLlama)
}

// arrange moves what we use from the packages' usr folder into dir. The CPU variants go beside the
// loader because the stock tools look for them beside the executable, which is then the loader.
func arrange(usr, dir, arch string) error {
	libs := filepath.Join(usr, "lib", triplet(arch))
	type move struct{ from, pattern, to string }
	moves := []move{
		{libs, "ld-linux*", "."},
		{libs, "libllama*", "."},
		{libs, "libggml*", "."},
		{libs, "lib*.so*", runtimeDir},
		{filepath.Join(libs, "llama"), "*.so", runtimeDir},
		{filepath.Join(usr, "bin"), "llama-*", "bin"},
		{filepath.Join(usr, "libexec", triplet(arch), "llama.cpp-tests"), "test-llama-archs", "bin"},
		{filepath.Join(usr, "include"), "*.h", "include"},
	}
	for _, backends := range matches(filepath.Join(libs, "ggml"), "backends*") {
		moves = append(moves, move{backends, "libggml-cpu*", "."})
	}
	for _, m := range moves {
		for _, path := range matches(m.from, m.pattern) {
			if err := os.MkdirAll(filepath.Join(dir, m.to), 0o755); err != nil {
				return err
			}
			if err := os.Rename(path, filepath.Join(dir, m.to, filepath.Base(path))); err != nil {
				return err
			}
		}
	}
	_, err := libraryIn(dir)
	return err
}
