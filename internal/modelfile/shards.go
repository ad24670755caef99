package modelfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const (
	keyShardIndex  = "split.no"
	keyShardCount  = "split.count"
	keyTensorCount = "split.tensors.count"

	downloadSet = "download all the shards from one place, in one quantisation"
)

// shardName is a path of the form STEM-00001-of-00003.gguf. Any other path is all stem.
type shardName struct {
	stem, extension string
	number, count   int64
}

var shardPattern = regexp.MustCompile(`(?is)^(.*)-(\d{5})-of-(\d{5})(\.gguf)$`)

func parseName(path string) shardName {
	parts := shardPattern.FindStringSubmatch(path)
	if parts == nil {
		return shardName{stem: path}
	}
	number, _ := strconv.ParseInt(parts[2], 10, 64)
	count, _ := strconv.ParseInt(parts[3], 10, 64)
	return shardName{parts[1], parts[4], number, count}
}

func (n shardName) path() string {
	return fmt.Sprintf("%s-%05d-of-%05d%s", n.stem, n.number, n.count, n.extension)
}

// nameBehindLinks follows links only as far as the first that is named like a shard.
func nameBehindLinks(path string) shardName {
	const maxLinks = 40
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil || parseName(path).count != 0 {
			break
		}
		if dir, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = dir + target
		}
		path = target
	}
	return parseName(path)
}

// withSiblings returns all the shards of given's model, in order.
func withSiblings(given *file) ([]*file, error) {
	count := given.number(keyShardCount)
	if count <= 1 { // a merged file keeps the key, as 0
		return []*file{given}, nil
	}
	name := nameBehindLinks(given.path)
	if name.count != count || name.number != given.number(keyShardIndex)+1 || name.number < 1 || name.number > count {
		want := shardName{"NAME", ".gguf", given.number(keyShardIndex) + 1, count}
		problem := ForeignShard
		if name.count == 0 {
			problem = MissingShard
		}
		return nil, refuse(given.path, problem, "this is shard %d of %d, but is not named so; give it its name back (%s), beside the other shards",
			want.number, count, want.path())
	}
	given.path = name.path()

	var files []*file
	for name.number = 1; name.number <= count; name.number++ {
		f := given
		if path := name.path(); path != given.path {
			_, err := os.Stat(path)
			if errors.Is(err, fs.ErrNotExist) {
				return nil, refuse(path, MissingShard, "shard %d of %d is missing; download it into the same folder as the others", name.number, count)
			}
			if f, err = readFile(path); err != nil {
				return nil, err
			}
		}
		if f.number(keyShardCount) == 0 {
			return nil, foreign(f, "it is a whole file, not a shard")
		}
		if number := f.number(keyShardIndex) + 1; number != name.number || f.number(keyShardCount) != count {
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
	return refuse(f.path, ForeignShard, "this file does not belong with the other shards: %s; %s", fmt.Sprintf(format, args...), downloadSet)
}
