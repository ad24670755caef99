package dist

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/bigmoe/bigmoe/internal/sys/lockfile"
	"github.com/bigmoe/bigmoe/internal/sys/paths"
)

func (s source) dir() (string, error) {
	return paths.InCache("llama.cpp", fmt.Sprintf("%s-%s-%s-%s", pinnedLlama, s.name, runtime.GOOS, runtime.GOARCH))
}

// install returns the source's folder, filled unless it is intact already. The folder is built
// under another name and renamed, and one process builds it while the others wait.
func (s source) install(ctx context.Context, opts Options) (string, error) {
	dir, err := s.dir()
	if err != nil || intact(dir) {
		return dir, err
	}
	lock, err := lockInstall(ctx, dir, opts)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if intact(dir) {
		return dir, nil
	}

	staging := dir + ".partial"
	if err := os.RemoveAll(staging); err != nil {
		return "", err
	}
	if err := os.Mkdir(staging, 0o755); err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	if err := s.fill(ctx, staging, opts); err != nil {
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		return "", err
	}
	if err := writeManifest(staging); err != nil {
		return "", err
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	return dir, os.Rename(staging, dir)
}

func lockInstall(ctx context.Context, dir string, opts Options) (lock io.Closer, err error) {
	if err = os.MkdirAll(filepath.Dir(dir), 0o755); err == nil {
		lock, err = lockfile.Take(ctx, dir+".lock", 0o600, func() { opts.report("Waiting for another install of llama.cpp", 0, 0) })
	}
	if err != nil && !errors.Is(err, ctx.Err()) {
		return nil, fmt.Errorf("%w; set BIGMOE_CACHE_DIR to a folder that you can write to", err)
	}
	return lock, err
}

const (
	manifestName   = "manifest.json"
	manifestFormat = 1
)

// A manifest records the files of a finished install.
type manifest struct {
	Format int                   `json:"format"`
	Files  map[string]fileRecord `json:"files"`
}

type fileRecord struct {
	Size     int64  `json:"size"`
	Modified int64  `json:"modified_ns"`
	SHA256   string `json:"sha256"`
}

func writeManifest(dir string) error {
	m := manifest{manifestFormat, map[string]fileRecord{}}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		if err != nil || info.IsDir() {
			return err
		}
		// Or a power cut could leave a file of the right size and date, filled with zeros.
		if err := syncFile(path); err != nil {
			return err
		}
		sum, err := hashFile(path)
		m.Files[name] = fileRecord{info.Size(), info.ModTime().UnixNano(), sum}
		return err
	})
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(m, "", "\t")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, manifestName), data, 0o644)
}

// intact reports whether dir holds a finished, unchanged install. To keep start-up short it reads
// only the files whose date has changed.
func intact(dir string) bool {
	var m manifest
	data, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil || json.Unmarshal(data, &m) != nil || m.Format != manifestFormat {
		return false
	}
	for name, want := range m.Files {
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		if err != nil || info.Size() != want.Size {
			return false
		}
		if info.ModTime().UnixNano() != want.Modified {
			if sum, err := hashFile(path); err != nil || sum != want.SHA256 {
				return false
			}
		}
	}
	return len(m.Files) > 0
}

func hashFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	h := sha256.New()
	_, err = io.Copy(h, f)
	return hex.EncodeToString(h.Sum(nil)), err
}

func syncFile(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
