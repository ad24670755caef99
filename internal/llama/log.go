package llama

import (
	"errors"
	"io"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

var log struct {
	sync.Mutex
	sink       io.Writer
	firstError string
}

// SetLog sends llama.cpp's log to w. It is dropped while w is nil.
func SetLog(w io.Writer) {
	log.Lock()
	defer log.Unlock()
	log.sink = w
}

var logCallback = purego.NewCallback(func(level int32, text *byte, _ uintptr) uintptr {
	line := goString(text)
	log.Lock()
	defer log.Unlock()
	if level == logError && log.firstError == "" {
		log.firstError = line
	}
	if log.sink != nil {
		_, _ = io.WriteString(log.sink, line)
	}
	return 0
})

var explainMu sync.Mutex

// explained runs a call that returns null on failure and gives the reason only in the log.
func explained(call func() uintptr) (uintptr, error) {
	explainMu.Lock()
	defer explainMu.Unlock()
	takeError()
	if result := call(); result != 0 {
		return result, nil
	}
	line := strings.TrimSpace(takeError())
	if _, reason, found := strings.Cut(line, ": "); found { // drop the C function's name
		line = reason
	}
	if line == "" {
		line = "llama.cpp gave no reason"
	}
	return 0, errors.New(line)
}

func takeError() (line string) {
	log.Lock()
	defer log.Unlock()
	line, log.firstError = log.firstError, ""
	return line
}

func goString(text *byte) string {
	n := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(text), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(text, n))
}
