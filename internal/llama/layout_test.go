package llama_test

import (
	"flag"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
	"github.com/bigmoe/bigmoe/internal/llama/release"
	"github.com/bigmoe/bigmoe/internal/sys/testenv"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

var sourceDir = flag.String("source", "", "the source of the loaded llama.cpp, whose headers are used in place of Debian's")

// headers returns their release, and the compiler's flags for them.
func headers(t *testing.T) (version string, includes []string) {
	if *sourceDir != "" {
		return llama.Version(), []string{"-I", *sourceDir + "/include", "-I", *sourceDir + "/ggml/include"}
	}
	tools := llamatest.Stock(t)
	return tools.Version, []string{"-I", tools.Include}
}

func TestLayoutMatchesHeaders(t *testing.T) {
	testenv.Program(t, "cc")
	version, includes := headers(t)
	layout := llama.Layout()
	if i := slices.IndexFunc(release.Known, func(r release.Release) bool { return release.Compare(r.Llama, version) == 0 }); i >= 0 {
		layout = release.Known[i].Layout
	} else if release.Compare(version, llama.Version()) != 0 {
		t.Skipf("the headers are of %s, which is neither known nor loaded", version)
	}
	claims := llama.LayoutClaims(layout)
	expressions := slices.Sorted(maps.Keys(claims))
	source := "#include <stdio.h>\n#include <stddef.h>\n#include \"llama.h\"\n#include \"gguf.h\"\nint main(void) {\n"
	for _, expression := range expressions {
		source += `printf("%zu\n", (size_t)(` + expression + "));\n"
	}
	program := filepath.Join(t.TempDir(), "layout")
	compile := exec.CommandContext(t.Context(), "cc", append(includes, "-x", "c", "-o", program, "-")...)
	compile.Stdin = strings.NewReader(source + "}\n")
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	out, err := exec.CommandContext(t.Context(), program).Output()
	values := strings.Fields(string(out))
	if err != nil || len(values) != len(expressions) {
		t.Fatalf("%q, %v", out, err)
	}
	for i, expression := range expressions {
		if fmt.Sprint(claims[expression]) != values[i] {
			t.Errorf("%s is %s; we say %d", expression, values[i], claims[expression])
		}
	}
}
