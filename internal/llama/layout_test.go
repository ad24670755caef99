package llama_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llama/dist"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

func TestLayoutMatchesHeaders(t *testing.T) {
	if _, err := exec.LookPath("cc"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs a C compiler")
	}
	claims := llama.LayoutClaims()
	expressions := slices.Sorted(maps.Keys(claims))
	source := "#include <stdio.h>\n#include <stddef.h>\n#include \"llama.h\"\n#include \"gguf.h\"\nint main(void) {\n"
	for _, expression := range expressions {
		source += `printf("%zu\n", (size_t)(` + expression + "));\n"
	}
	program := filepath.Join(t.TempDir(), "layout")
	compile := exec.CommandContext(t.Context(), "cc", "-x", "c", "-I", llamatest.Stock(t).Include, "-o", program, "-")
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
			t.Errorf("%s is %s; layout.go says %d", expression, values[i], claims[expression])
		}
	}
}

func TestUnknownVersionIsRefused(t *testing.T) {
	install, err := dist.Load(t.Context(), dist.Options{})
	if err != nil {
		t.Fatal(err)
	}
	found, _ := filepath.Glob(filepath.Join(install.Dir, "*llama.*"))
	if len(found) == 0 {
		t.Fatal("no library in", install.Dir)
	}
	err = llama.LoadKnowing("9.9.9", llama.Library{Llama: found[0], GGML: found[0], Base: found[0]})
	if _, ok := errors.AsType[*llama.VersionError](err); !ok || !strings.Contains(err.Error(), "BIGMOE_LLAMA_DIR") {
		t.Fatal(err)
	}
}
