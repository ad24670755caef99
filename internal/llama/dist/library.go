package dist

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bigmoe/bigmoe/internal/llama"
)

// libraryIn locates the parts of the llama.cpp in dir.
func libraryIn(dir string) (llama.Library, error) {
	var lib llama.Library
	for _, part := range []struct {
		name string
		path *string
	}{{"llama", &lib.Llama}, {"ggml", &lib.GGML}, {"ggml-base", &lib.Base}} {
		patterns := libraryPatterns(part.name)
		if *part.path = firstFile(dir, patterns...); *part.path == "" {
			return lib, fmt.Errorf("no %s in %s", patterns[0], dir)
		}
	}
	// Archives keep the CPU variants beside the libraries, Debian below them, and CMake in bin.
	folders := append([]string{dir}, matches(filepath.Join(dir, "ggml"), "backends*")...)
	for _, folder := range append(folders, filepath.Join(dir, "..", "bin")) {
		if cpuVariant(folder) != "" {
			lib.Backends = folder
			return lib, nil
		}
	}
	return lib, fmt.Errorf("no ggml-cpu library in %s", dir)
}

func libraryPatterns(name string) []string {
	switch runtime.GOOS {
	case "windows":
		return []string{name + ".dll"}
	case "darwin":
		return []string{"lib" + name + ".dylib", "lib" + name + ".[0-9]*.dylib"}
	}
	return []string{"lib" + name + ".so", "lib" + name + ".so.[0-9]*"}
}

// cpuVariant returns any one of the CPU backends in dir, or "".
func cpuVariant(dir string) string {
	return firstFile(dir, append(libraryPatterns("ggml-cpu*"), "libggml-cpu*.so")...)
}

func firstFile(dir string, patterns ...string) string {
	for _, path := range matches(dir, patterns...) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

// matches lists the entries of dir that match each pattern in turn. Unlike filepath.Glob, it takes
// dir literally.
func matches(dir string, patterns ...string) []string {
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, pattern := range patterns {
		for _, entry := range entries {
			if ok, _ := filepath.Match(pattern, entry.Name()); ok {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// supported reports whether a pair of releases is worth loading; llama.Load has the last word.
func supported(llamaVersion string, hasGGML func(version string) bool) bool {
	if llamaVersion == pinnedLlama {
		return hasGGML(pinnedGGML)
	}
	return slices.Contains(llama.Versions(), llamaVersion)
}

// hasKnownVersion looks for the strings that llama_version, ggml_version and ggml_commit return.
// File names would not do: Windows has none with a version, and nightly builds are named like the
// release before them.
func hasKnownVersion(lib llama.Library) bool {
	llamaHas, baseHas := stringsOf(lib.Llama), stringsOf(lib.Base)
	if llamaHas(pinnedLlama + "-dev\x00") {
		return baseHas(pinnedCommit)
	}
	return slices.ContainsFunc(llama.Versions(), func(version string) bool {
		return llamaHas(version+"\x00") && supported(version, func(ggml string) bool { return baseHas(ggml + "\x00") })
	})
}

// stringsOf returns a test of whether some C string in a file starts with a prefix.
func stringsOf(path string) func(prefix string) bool {
	data, _ := os.ReadFile(path)
	return func(prefix string) bool { return bytes.Contains(data, []byte("\x00"+prefix)) }
}

// systemDirs lists where package managers and "make install" put libraries.
func systemDirs() []string {
	var dirs []string
	switch runtime.GOOS {
	case "windows":
		dirs = filepath.SplitList(os.Getenv("PATH"))
	case "darwin":
		dirs = []string{"/opt/homebrew/lib", "/usr/local/lib"}
	default:
		dirs = append(libraryPath(), "/usr/local/lib", "/usr/local/lib64", "/usr/lib/"+triplet(runtime.GOARCH), "/usr/lib64", "/usr/lib")
	}
	// An empty or relative entry would mean the working directory.
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}

func libraryPath() []string { return filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")) }

func triplet(arch string) string {
	return strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(arch) + "-linux-gnu"
}
