package chat

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/bigmoe/bigmoe/internal/sys/testenv"
)

// outsideFolder may name more real templates, with Python's renderings of them. No test needs it.
func outsideFolder() (dir string, ok bool) {
	dir = os.Getenv("BIGMOE_TEST_DATA")
	return filepath.Join(dir, "chat-templates"), dir != ""
}

var moduleFolder = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/ardanlabs/jinja").Output()
})

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// moduleTemplate reads a real template from the Jinja module's test data.
func moduleTemplate(t *testing.T, file string) string {
	t.Helper()
	var data []byte
	dir, err := moduleFolder()
	if err == nil {
		data, err = os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "testdata", "templates", file))
	}
	testenv.Need(t, err)
	return string(data)
}

// eachRealTemplate tests the module's templates, and those of the outside folder.
func eachRealTemplate(t *testing.T, test func(t *testing.T, source string)) {
	for file := range decode[map[string]any](t, readFile(t, "testdata", "digests.json")) {
		t.Run(file, func(t *testing.T) { test(t, moduleTemplate(t, file)) })
	}
	if dir, ok := outsideFolder(); ok {
		files, _ := filepath.Glob(filepath.Join(dir, "*.jinja")) // the patterns are well formed
		more, _ := filepath.Glob(filepath.Join(dir, "*", "*.jinja"))
		for _, file := range append(files, more...) {
			t.Run("outside/"+filepath.Base(file), func(t *testing.T) { test(t, string(readFile(t, file))) })
		}
	}
}
