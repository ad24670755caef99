//go:build unix

package bigmoe_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/bigmoe/bigmoe"
)

func TestFailedWriteCostsOnlyWhatCouldNotBeWritten(t *testing.T) {
	var notices []string
	m := open(t, modelPath, bigmoe.Options{StateDir: t.TempDir(), Notice: func(text string) { notices = append(notices, text) }})
	generate(t, m, about("first"))

	var before syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 64 << 10, Max: before.Max}))
	restore := func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }
	defer restore()
	generate(t, m, about("second"))
	generate(t, m, about("third"))
	if got := generate(t, m, about("first")).CachedTokens; got < 300 {
		t.Errorf("reused %d tokens of what was stored before", got)
	}
	if len(notices) != 1 || !strings.Contains(notices[0], "ulimit -f") {
		t.Errorf("notices: %q", notices)
	}

	restore()
	generate(t, m, about("fourth"))
	generate(t, m, about("fifth"))
	if got := generate(t, m, about("fourth")).CachedTokens; got < 300 {
		t.Errorf("reused %d tokens once there was room again", got)
	}
}
