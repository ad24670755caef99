package modelfile

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/bigmoe/bigmoe/internal/sys/flash"
)

// Unchanged returns a *flash.ChangedError if a shard is no longer the file whose header was read.
func (m *Model) Unchanged() error {
	for _, stamp := range m.stamps {
		if err := stamp.Unchanged(); err != nil {
			return err
		}
	}
	return nil
}

// RealPath returns the absolute path of the first shard, behind any links.
func (m *Model) RealPath() string { return m.stamps[0].RealPath() }

// Files are a model's shards, open.
type Files struct {
	Shards []*flash.File

	model   *Model
	sampled []Tensor
	digest  string // of the samples
}

// OpenFiles opens the very files whose headers were read. They must be closed, even after an error.
func (m *Model) OpenFiles(options flash.Options) (f *Files, err error) {
	f = &Files{model: m, sampled: m.someTensors()}
	for _, stamp := range m.stamps {
		shard, err := stamp.Open(options)
		if err != nil {
			return f, err
		}
		f.Shards = append(f.Shards, shard)
	}
	f.digest, err = f.sample()
	return f, err
}

// Close closes the shards. No read may be running.
func (f *Files) Close() {
	for _, shard := range f.Shards {
		shard.Close()
	}
}

// someTensors picks at random, as a stride could miss the one kind of tensor that a fine-tune changed.
func (m *Model) someTensors() (tensors []Tensor) {
	const most = 96
	names := slices.Sorted(maps.Keys(m.Tensors))
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(names))[:min(most, len(names))] {
		tensors = append(tensors, m.Tensors[names[i]])
	}
	return tensors
}

// sample hashes a little of many weights. FAT, and copies on Windows, keep even the time of the last change.
func (f *Files) sample() (string, error) {
	sum, buf := sha256.New(), make([]byte, 256)
	for _, t := range f.sampled {
		part := buf[:min(int64(len(buf)), t.Size)]
		if err := f.Shards[t.Shard].ReadCached(part, t.Offset+(t.Size-int64(len(part)))/2); err != nil {
			return "", err
		}
		sum.Write(part)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}

// Unchanged is the model's Unchanged, and reads the samples again too.
func (f *Files) Unchanged() error {
	if err := f.model.Unchanged(); err != nil {
		return err
	}
	digest, err := f.sample()
	if err == nil && digest != f.digest {
		return &flash.ChangedError{Path: f.model.Shards[0], How: "was written to"}
	}
	return err
}

// Identity tells these files from any others, and from other versions of themselves, across restarts.
// It leaves out the numbers of devices and inodes, which a new mount may change.
func (f *Files) Identity() []string {
	identity := f.IdentityV1()
	for _, stamp := range f.model.stamps {
		identity = append(identity, fmt.Sprint(stamp.Changed.UnixNano()))
	}
	return append(identity, f.digest)
}

// IdentityV1 is what stored prompts of version 1 know of their model. It holds only with UntouchedSince.
func (f *Files) IdentityV1() (identity []string) {
	for _, stamp := range f.model.stamps {
		identity = append(identity, fmt.Sprintf("%q %d %d", stamp.RealPath(), stamp.Size(), stamp.ModTime().UnixNano()))
	}
	return identity
}

// UntouchedSince reports whether the files have provably been these since t.
func (f *Files) UntouchedSince(t time.Time) bool {
	return !slices.ContainsFunc(f.model.stamps, func(s flash.Stamp) bool { return !s.UntouchedSince(t) })
}
