//go:build unix

package modelfile_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bigmoe/bigmoe/internal/gguf/modelfile"
)

func TestPipeDoesNotHang(t *testing.T) {
	shards := write(t, inTemp(t), tiny(2))
	check(t, os.Remove(shards[1]))
	check(t, unix.Mkfifo(shards[1], 0o644))
	for _, path := range shards {
		wantRefusal(t, path, shards[1], modelfile.NotAModel, "not a regular file")
	}
}
