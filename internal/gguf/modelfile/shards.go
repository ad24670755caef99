package modelfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bigmoe/bigmoe/internal/gguf/shardname"
)

const (
	keyShardIndex  = "split.no"
	keyShardCount  = "split.count"
	keyTensorCount = "split.tensors.count"

	downloadSet = "download all the shards from one place, in one quantisation"
)

// nameBehindLinks follows links only as far as the first that is named like a shard.
func nameBehindLinks(path string) shardname.Name {
	const maxLinks = 40
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil || shardname.Parse(path).Count != 0 {
			break
		}
		if dir, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = dir + target
		}
		path = target
	}
	return shardname.Parse(path)
}

// withSiblings returns all the shards of given's model, in order.
func withSiblings(given *file) ([]*file, error) {
	count := given.number(keyShardCount)
	if count <= 1 { // a merged file keeps the key, as 0
		return []*file{given}, nil
	}
	name := nameBehindLinks(given.Path)
	if name.Count != count || name.Number != given.number(keyShardIndex)+1 || name.Number < 1 || name.Number > count {
		want := shardname.Name{Stem: "NAME", Extension: ".gguf", Number: given.number(keyShardIndex) + 1, Count: count}
		problem := ForeignShard
		if name.Count == 0 {
			problem = MissingShard
		}
		return nil, refuse(given.Path, problem, "this is shard %d of %d, but is not named so; give it its name back (%s), beside the other shards",
			want.Number, count, want.Path())
	}
	given.Path = name.Path()

	var files []*file
	for name.Number = 1; name.Number <= count; name.Number++ {
		f := given
		if path := name.Path(); path != given.Path {
			_, err := os.Stat(path)
			if errors.Is(err, fs.ErrNotExist) {
				return nil, refuse(path, MissingShard, "shard %d of %d is missing; download it into the same folder as the others", name.Number, count)
			}
			if f, err = readFile(path); err != nil {
				return nil, err
			}
		}
		if f.number(keyShardCount) == 0 {
			return nil, foreign(f, "it is a whole file, not a shard")
		}
		if number := f.number(keyShardIndex) + 1; number != name.Number || f.number(keyShardCount) != count {
			return nil, foreign(f, "it is shard %d of %d", number, f.number(keyShardCount))
		}
		if len(files) > 0 {
			if err := checkSameModel(files[0], f); err != nil {
				return nil, err
			}
		}
		files = append(files, f)
	}
	return files, nil
}

// checkSameModel compares what can be compared. Later shards usually have only the split keys, and
// types vary freely within a model, so a shard of the same shapes and tensor names passes.
func checkSameModel(first, f *file) error {
	for _, key := range []string{keyTensorCount, "general.architecture", "general.name", "general.file_type"} {
		if ours, theirs := first.Values[key], f.Values[key]; ours != nil && theirs != nil && ours != theirs {
			return foreign(f, "its %s is %#v, and the first shard's is %#v", key, theirs, ours)
		}
	}
	architecture := first.text("general.architecture")
	for _, t := range f.Tensors {
		var key string
		var have int64
		switch {
		case !strings.HasPrefix(t.Name, "blk."):
			continue
		case strings.HasSuffix(t.Name, ".attn_norm.weight"):
			key, have = "embedding_length", t.Shape[0]
		case strings.HasSuffix(t.Name, ".ffn_down_exps.weight"):
			key, have = "expert_count", t.Shape[2]
		default:
			continue
		}
		if want := first.number(architecture + "." + key); want != 0 && have != want {
			return foreign(f, "its tensor %q has %s %d, and the first shard says %d", t.Name, key, have, want)
		}
	}
	return nil
}

func foreign(f *file, format string, args ...any) error {
	return refuse(f.Path, ForeignShard, "this file does not belong with the other shards: %s; %s", fmt.Sprintf(format, args...), downloadSet)
}
