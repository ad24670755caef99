package page

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bigmoe/bigmoe/internal/gguf/shardname"
)

// listFolder returns the models directly in dir. A link could lead anywhere, so only plain files count.
func listFolder(dir string) ([]stored, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) { // so is "", for no folder
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var models []stored
	index := map[string]int{}
	for _, entry := range entries {
		name, shard := shardname.Model(entry.Name()), shardname.Parse(entry.Name())
		if name == entry.Name() || name == "" || name[0] == '.' || strings.Contains(strings.ToLower(name), "mmproj") {
			continue
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		identity := entry.Name()
		if shard.Count != 0 {
			identity = fmt.Sprintf("%s/%05d", name, shard.Count)
		}
		id := fmt.Sprintf("file-%.6x", sha256.Sum256([]byte(identity)))
		if _, seen := index[id]; !seen {
			index[id] = len(models)
			models = append(models, stored{ID: id, Name: name, Place: inFolder, path: filepath.Join(dir, entry.Name())})
		}
		m := &models[index[id]]
		m.files, m.Bytes = append(m.files, entry.Name()), m.Bytes+info.Size()
		m.Complete = hasAllShards(m.files)
	}
	return models, nil
}

// hasAllShards takes the sorted files of one model.
func hasAllShards(files []string) bool {
	want := shardname.Parse(files[0])
	for i, file := range files {
		if want.Number = int64(i + 1); want.Count != 0 && file != want.Path() {
			return false
		}
	}
	return want.Number >= want.Count
}

func removeFromFolder(dir string, m stored) (err error) {
	for _, file := range m.files {
		err = errors.Join(err, os.Remove(filepath.Join(dir, file)))
	}
	return err
}
