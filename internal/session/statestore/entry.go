package statestore

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/flate"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	magic     = "bigmoe state 2\n"
	maxHeader = 64 << 20 // room for millions of tokens
)

// A header is what an entry says of itself.
type header struct {
	Key          string `json:"key"`
	Model        string `json:"model"`        // its real path
	Conversation string `json:"conversation"` // a digest of its name, or migrated

	// Rows are of Tokens, which start at From. The entry named Parent leads to those before.
	Parent  string  `json:"parent,omitempty"`
	From    int     `json:"from"`
	Tokens  []int32 `json:"tokens,omitempty"`
	ByToken bool    `json:"by_token,omitempty"` // other entries can share its first tokens
	// A checkpoint is of the first From tokens, which have this digest.
	Digest string `json:"digest,omitempty"`
	Shared bool   `json:"shared,omitempty"` // other conversations begin so too

	Frame    int    `json:"frame"`  // compressed bytes, before the rest of the data
	Checksum uint32 `json:"crc32c"` // of all the data
}

// An Entry is some tokens' rows, a checkpoint, or a whole state of version 1.
type Entry struct {
	header
	path     string
	version  int   // 0 for a file that is half written, damaged or of a later version
	data     int64 // where it starts in the file
	size     int64
	used     time.Time
	parent   *Entry
	children []*Entry
}

// End returns the position at which the entry's state is.
func (e *Entry) End() int { return e.From + len(e.Tokens) }

// AllTokens returns the tokens up to End.
func (e *Entry) AllTokens() []int32 {
	tokens := make([]int32, e.End())
	for end := e.End(); e != nil; end, e = e.From, e.parent {
		copy(tokens[e.From:end], e.Tokens)
	}
	return tokens
}

// Remove deletes an entry. Those that build on it are then of no use, and are the next to go.
func (e *Entry) Remove() error {
	if stem, old := strings.CutSuffix(e.path, stateSuffixV1); old {
		os.Remove(stem + indexSuffixV1)
	}
	if err := os.Remove(e.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func encodeHeader(h header) []byte {
	text, _ := json.Marshal(h) // this type cannot fail
	start := binary.LittleEndian.AppendUint32([]byte(magic), uint32(len(text)))
	return append(binary.LittleEndian.AppendUint32(start, crc32.Checksum(text, castagnoli)), text...)
}

// decodeHeader returns the header and its size, or 0 if there is none.
func decodeHeader(r io.Reader) (h header, size int64) {
	start := make([]byte, len(magic)+8)
	if _, err := io.ReadFull(r, start); err != nil || !bytes.HasPrefix(start, []byte(magic)) {
		return header{}, 0
	}
	length, sum := binary.LittleEndian.Uint32(start[len(magic):]), binary.LittleEndian.Uint32(start[len(magic)+4:])
	text, err := io.ReadAll(io.LimitReader(r, int64(min(length, maxHeader))))
	if err != nil || crc32.Checksum(text, castagnoli) != sum || json.Unmarshal(text, &h) != nil ||
		h.From < 0 || h.Frame < 0 || (len(h.Tokens) == 0) == (h.Digest == "") {
		return header{}, 0
	}
	return h, int64(len(start) + len(text))
}

// write makes an entry appear whole or not at all. A crash of the machine may still damage it, which its checksum shows.
func (f Folder) write(head []byte, data [][]byte) error {
	file, err := os.CreateTemp(string(f), namePrefix+"*"+partialSuffix) // readable by the user alone
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	out := bufio.NewWriterSize(file, 64<<10)
	for _, part := range append([][]byte{head}, data...) {
		_, _ = out.Write(part) // Flush repeats a failure
	}
	if err := cmp.Or(out.Flush(), file.Close()); err != nil {
		return err
	}
	// A name is never used again, or the children of a deleted entry could be taken for a new one's.
	return os.Rename(file.Name(), filepath.Join(string(f), namePrefix+rand.Text()+entrySuffix))
}

// read gives use the entry's data, and checks all of it. A damaged entry is removed.
func (e *Entry) read(use func(data io.Reader) error) error {
	file, err := os.Open(e.path)
	if err != nil { // it may open another time
		return err
	}
	defer file.Close()
	sum := crc32.New(castagnoli)
	data := io.TeeReader(bufio.NewReaderSize(io.NewSectionReader(file, e.data, e.size), 64<<10), sum)
	err = use(data)
	if _, rest := io.Copy(io.Discard, data); rest != nil {
		return rest
	} else if sum.Sum32() != e.Checksum || err != nil {
		return errors.Join(fmt.Errorf("%s is damaged", e.path), e.Remove())
	}
	_ = os.Chtimes(e.path, time.Time{}, time.Now()) // the least recently used goes first
	return nil
}

// CheckpointSize returns the size of a checkpoint's state.
func (e *Entry) CheckpointSize() int { return int(e.size - e.data) }

// ReadCheckpoint fills state, which has CheckpointSize.
func (e *Entry) ReadCheckpoint(state []byte) error {
	return e.read(func(data io.Reader) error {
		_, err := io.ReadFull(data, state)
		return err
	})
}

// ReadFrame returns llama.cpp's frame of the state at End.
func (e *Entry) ReadFrame() (frame []byte, err error) {
	var packed []byte
	err = e.read(func(data io.Reader) (err error) {
		packed, err = io.ReadAll(io.LimitReader(data, int64(e.Frame)))
		return err
	})
	if err != nil {
		return nil, err
	}
	return io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
}

// ReadRows fills the parts of the state at End, from this entry and those that it builds on.
func (e *Entry) ReadRows(parts [][]byte) error {
	length := e.End()
	for end := length; e != nil; end, e = e.From, e.parent {
		if e.From > 0 && e.parent == nil {
			return fmt.Errorf("what %s builds on is gone", e.path)
		}
		err := e.read(func(data io.Reader) error {
			_, err := io.CopyN(io.Discard, data, int64(e.Frame))
			for i := 0; i < len(parts) && err == nil; i++ {
				offset := func(position int) int { return int(int64(len(parts[i])) * int64(position) / int64(length)) }
				if _, err = io.ReadFull(data, parts[i][offset(e.From):offset(end)]); err == nil {
					_, err = io.CopyN(io.Discard, data, int64(offset(e.End())-offset(end))) // where another conversation went on
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readIndexV1 reads the file that stands beside a state of version 1, and was written after it.
func (e *Entry) readIndexV1() (stored time.Time) {
	path := strings.TrimSuffix(e.path, stateSuffixV1) + indexSuffixV1
	info, err := os.Stat(path)
	if err != nil || info.Size() > maxHeader {
		return stored
	}
	var index struct {
		Version  int
		Key      string
		Tokens   []int32
		Checksum uint32 `json:"crc32c"`
	}
	if text, _ := os.ReadFile(path); json.Unmarshal(text, &index) == nil && index.Version == 1 && len(index.Tokens) > 0 {
		e.version, e.Key, e.Tokens, e.Checksum = 1, index.Key, index.Tokens, index.Checksum
	}
	return info.ModTime()
}

// FileV1 checks a state of version 1 and returns its path, for llama.cpp to load.
func (e *Entry) FileV1() (string, error) {
	return e.path, e.read(func(io.Reader) error { return nil })
}
