package offheap

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

func TestReleasedMemoryLeavesTheProcessAndStaysUsable(t *testing.T) {
	const size, kept = 64 << 20, 64 << 10
	block, err := Alloc(kept + size + kept)
	if err != nil {
		t.Fatal(err)
	}
	defer block.Free()
	for range 2 {
		for i := 0; i < len(block.Bytes); i += 4096 {
			block.Bytes[i] = 1
		}
		before := machine.Usage().RSS
		Release(block.Bytes[kept:][:size])
		if freed := before - machine.Usage().RSS; freed < size/2 {
			t.Errorf("only %d bytes left the process", freed)
		}
		if block.Bytes[kept-4096] != 1 || block.Bytes[kept+size] != 1 {
			t.Error("a neighbouring page was lost")
		}
	}
}

func TestMapAtAnyOffset(t *testing.T) {
	content, path := make([]byte, 300_001), filepath.Join(t.TempDir(), "模型")
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	for _, offset := range []int{0, 32, 4096, 65536, 70_001, 300_000} {
		block, err := Map(f, int64(offset), int64(len(content)-offset))
		if err != nil {
			t.Fatal(err)
		}
		if block.Warm(t.Context()); !bytes.Equal(block.Bytes, content[offset:]) {
			t.Errorf("other bytes at %d", offset)
		}
		block.Free()
	}
}
