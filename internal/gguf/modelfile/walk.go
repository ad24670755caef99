package modelfile

import (
	"bufio"
	"encoding/binary"

	"github.com/dustin/go-humanize"
)

// maxHeader is several times the header of the largest vocabulary in use.
const maxHeader = 128 << 20

const (
	typeString, typeArray = 8, 9
	minKey, minTensor     = 13, 24 // the bytes of the shortest entries
)

// scalarSizes is indexed by the numbers that GGUF gives to the types of metadata.
var scalarSizes = map[uint64]uint64{0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}

// walkHeader steps over a header before ggml parses it. ggml does not tell a header that is cut
// from one that is damaged, and in a large file it allocates gigabytes for one wrong count.
func walkHeader(f *file, r *bufio.Reader) error {
	w := &walker{file: f, r: r}
	w.skip(uint64(len(magic)), 1)
	if version := w.number(4); w.err == nil && version != 2 && version != 3 {
		return refuse(f.Path, Damaged, "it claims GGUF version %d, and only little-endian files of versions 2 and 3 can be read; download a current one", version)
	}
	tensors, keys := w.number(8), w.number(8)
	for ; w.room(keys, minKey) && keys > 0; keys-- {
		w.skipString()
		w.skipValue()
	}
	for left := tensors; w.room(left, minTensor) && left > 0; left-- {
		w.skipString()
		w.skip(w.number(4), 8) // the shape
		w.skip(1, 4+8)         // the type and offset
	}
	if tensors > 0 {
		w.skip(-w.at%32, 1) // the padding before the data
	}
	return w.err
}

// walker does nothing after its first error.
type walker struct {
	*file
	r   *bufio.Reader
	at  uint64
	err error
}

// room reports whether n items of the given size can follow.
func (w *walker) room(n, size uint64) bool {
	switch {
	case w.err != nil:
	case n > (maxHeader-w.at)/size:
		w.err = refuse(w.Path, Damaged, "its header is damaged near byte %d, or longer than %s; %s", w.at, humanize.IBytes(maxHeader), downloadAgain)
	case w.at+n*size > uint64(w.Size()):
		w.err = refuse(w.Path, Truncated, "the file is cut short inside its header: at least %s bytes and all the weights are missing; finish the download or start it again",
			humanize.Comma(int64(w.at+n*size)-w.Size()))
	}
	return w.err == nil
}

func (w *walker) skip(n, size uint64) {
	if !w.room(n, size) {
		return
	}
	w.at += n * size
	if _, err := w.r.Discard(int(n * size)); err != nil {
		w.err = unreadable(w.Path, err)
	}
}

func (w *walker) number(size uint64) uint64 {
	var b [8]byte
	next, _ := w.r.Peek(int(size)) // skip meets the same error
	copy(b[:], next)
	w.skip(1, size)
	return binary.LittleEndian.Uint64(b[:])
}

func (w *walker) skipString() { w.skip(w.number(8), 1) }

func (w *walker) skipValue() {
	kind, n := w.number(4), uint64(1)
	if kind == typeArray {
		kind, n = w.number(4), w.number(8)
	}
	switch size := scalarSizes[kind]; {
	case w.err != nil:
	case size != 0:
		w.skip(n, size)
	case kind == typeString:
		for ; w.room(n, 8) && n > 0; n-- {
			w.skipString()
		}
	default:
		w.err = refuse(w.Path, Damaged, "its header is damaged near byte %d; %s", w.at, downloadAgain)
	}
}
