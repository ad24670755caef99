package app

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var ggufName = regexp.MustCompile(`(?is)^([^.].*?)(?:-\d{5}-of-(\d{5}))?\.gguf$`)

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
		parts := ggufName.FindStringSubmatch(entry.Name())
		if parts == nil || strings.Contains(strings.ToLower(entry.Name()), "mmproj") {
			continue
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		identity := entry.Name()
		if parts[2] != "" {
			identity = parts[1] + "/" + parts[2]
		}
		id := fmt.Sprintf("file-%.6x", sha256.Sum256([]byte(identity)))
		if _, seen := index[id]; !seen {
			index[id] = len(models)
			models = append(models, stored{ID: id, Name: parts[1], Place: inFolder, path: filepath.Join(dir, entry.Name())})
		}
		m := &models[index[id]]
		m.files, m.Bytes = append(m.files, entry.Name()), m.Bytes+info.Size()
		m.Complete = hasAllShards(m.files, parts[1], parts[2])
	}
	return models, nil
}

// hasAllShards takes sorted files, and the count as their names spell it.
func hasAllShards(files []string, stem, count string) bool {
	if count == "" {
		return true
	}
	if want, _ := strconv.Atoi(count); len(files) != want {
		return false
	}
	for i, file := range files {
		if file != fmt.Sprintf("%s-%05d-of-%s%s", stem, i+1, count, filepath.Ext(files[0])) {
			return false
		}
	}
	return true
}

func removeFromFolder(dir string, m stored) (err error) {
	for _, file := range m.files {
		err = errors.Join(err, os.Remove(filepath.Join(dir, file)))
	}
	return err
}
