package modelfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bigmoe/bigmoe/internal/llama"
	"github.com/bigmoe/bigmoe/internal/sys/flash"
)

const (
	magic = "GGUF"

	downloadAgain = "download it again"
	getGGUF       = "download a GGUF version of the model, or convert it with llama.cpp's convert_hf_to_gguf.py"
)

// file is one GGUF file that is as long as its header says.
type file struct {
	llama.Header
	flash.Stamp // from before the header was read
}

func (f *file) text(key string) string  { s, _ := f.Values[key].(string); return s }
func (f *file) number(key string) int64 { n, _ := f.Values[key].(int64); return n }

func readFile(path string) (*file, error) {
	info, err := flash.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if target, err := os.Readlink(path); err == nil {
			return nil, refuse(path, Missing, "this is a link to %s, which does not exist; %s", target, downloadAgain)
		}
		return nil, refuse(path, Missing, "no such file or folder; check the path")
	case err != nil:
		return nil, unreadable(path, err)
	case !info.Mode().IsRegular(): // opening a pipe would wait for a writer
		return nil, refuse(path, NotAModel, "this is not a regular file, and a model is read out of order; save it to disk first")
	case info.Size() == 0:
		return nil, refuse(path, Truncated, "the file is empty; %s", downloadAgain)
	}
	f := &file{Stamp: info}
	if err := f.checkHeader(); err != nil {
		return nil, err
	}
	if f.Header, err = llama.ReadHeader(path); err != nil {
		return nil, refuse(path, Damaged, "llama.cpp cannot read its header (%v), so it is damaged or too new; download it again, or choose another quantisation", err)
	}
	var end int64
	for _, t := range f.Tensors {
		if t.Offset < 0 || t.Size < 0 || t.Size > math.MaxInt64-t.Offset {
			return nil, refuse(path, Damaged, "the tensor %q is impossibly large; %s", t.Name, downloadAgain)
		}
		end = max(end, t.Offset+t.Size)
	}
	if end > f.Size() {
		return nil, refuse(path, Truncated, "the file is cut short: %s of its %s bytes are missing; finish the download or start it again",
			humanize.Comma(end-f.Size()), humanize.Comma(end))
	}
	return f, nil
}

// checkHeader makes sure that the file has a whole GGUF header of a sane size.
func (f *file) checkHeader() error {
	opened, err := os.Open(f.Path)
	if err != nil {
		return unreadable(f.Path, err)
	}
	defer opened.Close()
	r := bufio.NewReaderSize(opened, 64<<10)
	start, err := r.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return unreadable(f.Path, err)
	}
	if !strings.HasPrefix(magic, string(start[:min(len(start), len(magic))])) {
		return refuse(f.Path, NotAModel, "%s", describeOther(start))
	}
	return walkHeader(f, r)
}

// describeOther says what a file that is not GGUF seems to be, and what to do about it.
func describeOther(start []byte) string {
	kind := http.DetectContentType(bytes.TrimPrefix(start, []byte("\ufeff")))
	switch {
	case bytes.HasPrefix(start, []byte("version https://git-lfs")):
		return "this is a Git LFS pointer, not the model; run `git lfs pull`, or download the file itself"
	case strings.HasPrefix(kind, "text/html"):
		return "this is a web page, not a model; use the file's download link (on Hugging Face, /resolve/ in place of /blob/)"
	case strings.HasPrefix(kind, "text/"):
		return "this is text, perhaps a server's error message, not a model; read it, and " + downloadAgain
	case kind == "application/zip":
		return "this is a zip archive or a PyTorch checkpoint; unpack it, or " + getGGUF
	case len(start) > 8 && start[8] == '{':
		return "this is a safetensors checkpoint; " + getGGUF
	}
	return "this is not a GGUF file; if it should be one, " + downloadAgain
}
