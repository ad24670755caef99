package gguf_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/bigmoe/bigmoe/internal/gguf"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/llama/llamatest"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

// sample has six tensors, the nth filled with the byte n, and most not a multiple of the alignment.
func sample(shards int) gguf.File {
	f := gguf.File{Shards: shards, Metadata: []gguf.Key{
		{"general.name", "naïve"}, {"strings", []string{"a", "", "bc"}}, {"numbers", []int32{1, 2, 3}},
		{"bool", true}, {"float", float32(0.5)}, {"short", uint16(7)}, {"signed", int32(-1)}, {"unsigned", uint32(1 << 31)},
	}}
	for i := range 6 {
		t := gguf.Tensor{Name: fmt.Sprint(i), Type: []llama.Type{llama.Q8_0, llama.F16}[i%2], Shape: []int{32, 3, i + 1}}
		t.Fill = func(w io.Writer) error {
			_, err := w.Write(bytes.Repeat([]byte{byte(i)}, int(t.Size())))
			return err
		}
		f.Tensors = append(f.Tensors, t)
	}
	return f
}

func TestGGMLReadsItBack(t *testing.T) {
	for shards := 1; shards <= 3; shards++ {
		f := sample(shards)
		var done, total, size int64
		paths, err := gguf.Write(t.Context(), filepath.Join(t.TempDir(), "m.gguf"), f, func(d, t int64) { done, total = d, t })
		if err != nil || len(paths) != shards {
			t.Fatal(paths, err)
		}
		n := 0
		for i, path := range paths {
			h, err := llama.ReadHeader(path)
			content, readErr := os.ReadFile(path)
			if err != nil || readErr != nil {
				t.Fatal(err, readErr)
			}
			size += int64(len(content))
			want := map[string]any{"general.name": "naïve"}
			if i == 0 {
				want["bool"], want["float"], want["short"], want["signed"], want["unsigned"] = true, 0.5, 7, -1, 1<<31
			}
			if shards > 1 {
				want["split.no"], want["split.count"], want["split.tensors.count"] = i, shards, 6
			}
			if fmt.Sprint(h.Values) != fmt.Sprint(want) {
				t.Errorf("%s has %v, want %v", path, h.Values, want)
			}
			for _, got := range h.Tensors {
				if got.Name != fmt.Sprint(n) || got.Shape != [4]int64{32, 3, int64(n + 1), 1} || got.Offset != f.Offsets()[n] ||
					!bytes.Equal(content[got.Offset:][:got.Size], bytes.Repeat([]byte{byte(n)}, int(f.Tensors[n].Size()))) {
					t.Errorf("tensor %d of %s is wrong: %+v", n, path, got)
				}
				n++
			}
		}
		if n != 6 || size != f.Size() || done != size || total != size {
			t.Errorf("%d tensors in %d bytes; Size %d; progress %d of %d", n, size, f.Size(), done, total)
		}
	}
}

func TestFailureLeavesNothing(t *testing.T) {
	broken := errors.New("broken")
	for name, c := range map[string]struct {
		spoil func(last *gguf.Tensor, cancel func())
		right func(error) bool
	}{
		"a tensor fails": {
			func(last *gguf.Tensor, _ func()) { last.Fill = func(io.Writer) error { return broken } },
			func(err error) bool { return errors.Is(err, broken) },
		},
		"a tensor is short": {
			func(last *gguf.Tensor, _ func()) { last.Shape[1]++; last.Fill = func(io.Writer) error { return nil } },
			func(err error) bool { return err != nil },
		},
		"a row ends within a block": {
			func(last *gguf.Tensor, _ func()) { last.Type = llama.Q4_K; last.Fill = nil },
			func(err error) bool { return err != nil },
		},
		"cancelled": {
			func(last *gguf.Tensor, cancel func()) {
				fill := last.Fill
				last.Fill = func(w io.Writer) error { cancel(); return fill(w) }
			},
			func(err error) bool { return errors.Is(err, context.Canceled) },
		},
		"the disk is too small": {
			func(last *gguf.Tensor, _ func()) { last.Shape = []int{1 << 20, 1 << 20, 1 << 15}; last.Fill = nil },
			func(err error) bool {
				space, ok := errors.AsType[*gguf.SpaceError](err)
				return ok && space.Need > 1<<56 && space.Free > 0
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			dir, f := t.TempDir(), sample(2)
			c.spoil(&f.Tensors[5], cancel)
			if _, err := gguf.Write(ctx, filepath.Join(dir, "m.gguf"), f, nil); !c.right(err) {
				t.Errorf("got %v", err)
			}
			if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
				t.Errorf("left %v, %v", left, err)
			}
		})
	}
}

func TestExistingFileIsKept(t *testing.T) {
	path, f := filepath.Join(t.TempDir(), "m.gguf"), sample(1)
	fill := f.Tensors[5].Fill
	f.Tensors[5].Fill = func(w io.Writer) error {
		if _, err := os.Stat(path); err == nil {
			t.Error("tensors are being written while the name is taken")
		}
		return errors.Join(os.WriteFile(path, []byte("mine"), 0o644), fill(w))
	}
	for _, when := range []string{"during", "before"} {
		_, err := gguf.Write(t.Context(), path, f, nil)
		if content, _ := os.ReadFile(path); !errors.Is(err, fs.ErrExist) || string(content) != "mine" {
			t.Errorf("a file made %s the write: got %v, and it has %d bytes", when, err, len(content))
		}
	}
}
