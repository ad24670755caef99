package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// fileDate is the same in every build, so that the same source gives the same archive.
var fileDate = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func (r *release) archive(p platform, program program) (string, error) {
	files := slices.Concat([]file{{p.executable(), program.code, 0o755}}, program.docs, program.manual)
	for _, shell := range shells {
		files = append(files, file{"completions/" + shell.inArchive, r.completions[shell.name], 0o644})
	}
	for i := range files {
		files[i].name = filepath.Base(r.path(p.String(), "")) + "/" + files[i].name
	}
	extension, pack := ".tar.gz", tarball
	if p.os == "windows" {
		extension, pack = ".zip", func(files []file) ([]byte, error) { return zipped(nil, files) }
	}
	data, err := pack(files)
	if err != nil {
		return "", err
	}
	path := r.path(p.String(), extension)
	return path, os.WriteFile(path, data, 0o644)
}

func tarball(files []file) ([]byte, error) {
	var data bytes.Buffer
	packed := gzip.NewWriter(&data)
	w := tar.NewWriter(packed)
	for _, f := range files {
		if err := w.WriteHeader(&tar.Header{Name: f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: fileDate}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), packed.Close())
	return data.Bytes(), err
}

// zipped returns a zip file of another's entries, stored as they were, and then files.
func zipped(entries []*zip.File, files []file) ([]byte, error) {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, entry := range entries {
		if err := w.Copy(entry); err != nil {
			return nil, err
		}
	}
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: fileDate}
		header.SetMode(f.mode)
		body, err := w.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := body.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return data.Bytes(), err
}
