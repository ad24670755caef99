// Package modelfile finds a model's shards, checks them and indexes their tensors. It needs llama.cpp loaded.
package modelfile

import (
	"cmp"
	"slices"

	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/gguf/shardname"
	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/flash"
)

// Model is a model's files, all present and whole.
type Model struct {
	Shards       []string // in order, as llama.cpp must be given them
	Name         string   // safe to print
	Architecture string
	Values       map[string]any // the first shard's metadata, as in llama.Header
	Tensors      map[string]Tensor
	Size         int64 // of all the shards

	stamps []flash.Stamp
}

// Tensor locates a tensor. Its bytes lie within its shard.
type Tensor struct {
	llama.TensorInfo
	Shard int // an index into Model.Shards
}

// Open reads the headers of the model at path: a file, any shard, or a folder holding one model.
// A leading ~ means the home folder. Every failure is an *Error.
func Open(path string) (*Model, error) {
	path, err := locate(path)
	if err != nil {
		return nil, err
	}
	given, err := readFile(path)
	if err != nil {
		return nil, err
	}
	files, err := withSiblings(given)
	if err != nil {
		return nil, err
	}
	first := files[0]
	m := &Model{Architecture: first.text("general.architecture"), Values: first.Values, Tensors: map[string]Tensor{}}
	m.Name = printable(cmp.Or(first.text("general.name"), shardname.Model(first.Path)))
	for i, f := range files {
		m.Shards, m.stamps, m.Size = append(m.Shards, f.Path), append(m.stamps, f.Stamp), m.Size+f.Size()
		for _, t := range f.Tensors {
			if other, seen := m.Tensors[t.Name]; seen {
				return nil, foreign(f, "it and %s both hold the tensor %q", m.Shards[other.Shard], t.Name)
			}
			m.Tensors[t.Name] = Tensor{t, i}
		}
	}
	if want := first.number(keyTensorCount); len(files) > 1 && want != int64(len(m.Tensors)) {
		return nil, refuse(first.Path, ForeignShard, "its %d shards hold %d tensors instead of %d, so they are not of one set; %s",
			len(files), len(m.Tensors), want, downloadSet)
	}
	if err := m.checkPurpose(first); err != nil {
		return nil, err
	}
	if err := m.checkCounts(first); err != nil {
		return nil, err
	}
	return m, nil
}

// llama.cpp's limits.
const maxLayers, maxExperts = 512, 1024

// checkCounts refuses the counts on which llama.cpp's loader would abort the process.
func (m *Model) checkCounts(first *file) error {
	experts, leastUsed := first.number(m.Architecture+".expert_count"), int64(1)
	mostUsed := experts
	if experts <= 1 { // some dense models give these keys any small value
		leastUsed, mostUsed = 0, 1
	}
	for _, limit := range []struct {
		key         string
		least, most int64
	}{{"block_count", 1, maxLayers}, {"expert_count", 0, maxExperts}, {"expert_used_count", leastUsed, mostUsed}} {
		if n, ok := m.Values[m.Architecture+"."+limit.key].(int64); ok && (n < limit.least || n > limit.most) {
			return refuse(first.Path, Damaged, "its %s is %d, and llama.cpp needs %d to %d; download it again, or choose another model",
				limit.key, n, limit.least, limit.most)
		}
	}
	return nil
}

// checkPurpose refuses the GGUF files that are published beside models.
func (m *Model) checkPurpose(first *file) error {
	var what string
	switch kind := first.text("general.type"); {
	case kind == "adapter":
		what = "is a LoRA adapter"
	case kind == "mmproj" || m.Architecture == "clip":
		what = "is a projector for images or sound"
	case kind == "imatrix":
		what = "is an importance matrix for quantising"
	case m.Architecture == "controlvector":
		what = "is a control vector"
	case m.Architecture == "":
		what = "names no architecture"
	case len(m.Tensors) == 0:
		what = "holds no weights"
	default:
		return nil
	}
	return refuse(first.Path, NotAModel, "this GGUF file %s; give the language model's own file", what)
}

// ExpertSample returns the shard with the most bytes of experts, and the mean size of an expert's matrix.
func (m *Model) ExpertSample() (path string, readSize int64) {
	var bytes, experts int64
	inShard := make([]int64, len(m.Shards))
	for _, t := range m.Tensors {
		if t.Shape[2] > 1 {
			bytes, experts = bytes+t.Size, experts+t.Shape[2]
			inShard[t.Shard] += t.Size
		}
	}
	if experts == 0 {
		return m.Shards[0], size.MiB
	}
	return m.Shards[slices.Index(inShard, slices.Max(inShard))], bytes / experts
}
