// Package llamatest gives tests llama.cpp and its stock tools.
package llamatest

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/bigmoe/bigmoe/internal/llama/dist"
	"github.com/bigmoe/bigmoe/internal/sys/testenv"
)

// loads stands in for the engine's proof, which the layers below it cannot import. The tests try the rest.
var loads = dist.ServeProof("of loading", func(string) error { return nil })

// Main is the TestMain of a package that needs llama.cpp. It installs llama.cpp if need be, and may
// start the test binary again, so nothing with a side effect should come before it.
func Main(m *testing.M) { MainWith(m, loads) }

// MainWith is Main with another proof.
func MainWith(m *testing.M, proof dist.Proof) {
	if _, err := dist.Load(context.Background(), dist.Options{MayRestart: true, Proof: proof}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// Stock returns the stock tools and headers. Where they cannot be had it skips the test, or fails
// it if CI is set.
func Stock(t testing.TB) dist.Tools {
	t.Helper()
	tools, err := dist.Stock(t.Context(), dist.Options{})
	testenv.Need(t, err)
	return tools
}
