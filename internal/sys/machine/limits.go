package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bigmoe/bigmoe/internal/base/size"
)

// limits are those that a shell's ulimit sets. Zero is none.
type limits struct{ addresses, data, files, fileSize int64 }

// The least with which llama.cpp can be found and loaded.
const leastFiles, leastAddresses = 20, 192 * size.MiB

const addressBound = "the limit on address space (ulimit -v or -d)"

// CheckLimits refuses limits under which the program would fail in ways that blame something else.
func CheckLimits() error {
	l := readLimits()
	if l.files != 0 && l.files < leastFiles {
		return fmt.Errorf("the limit on open files (ulimit -n) is %d, and at least %d are needed: raise it", l.files, leastFiles)
	}
	if room := addressRoom(l); room != Unmeasured && room < leastAddresses {
		return fmt.Errorf("%s is %s, nearly all of which Go reserves: raise it by a gigabyte or more", addressBound, size.Format(l.memory()))
	}
	return nil
}

// AddressLimit returns the lower of the limits on address space and on data, or 0.
func AddressLimit() int64 { return readLimits().memory() }

func (l limits) memory() int64 { return min(cmp.Or(l.addresses, l.data), cmp.Or(l.data, l.addresses)) }

// NameLimit adds to an error the ulimit that caused it, if one did. It goes by
// the words, since llama.cpp and child processes give no error numbers.
func NameLimit(err error) error {
	if err == nil || strings.Contains(err.Error(), "(ulimit -") {
		return err
	}
	text, l := strings.ToLower(err.Error()), readLimits()
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(text, w) })
	}
	switch {
	case l.files != 0 && says("too many open files"):
		return fmt.Errorf("the limit on open files (ulimit -n) is %d; raise it: %w", l.files, err)
	case l.fileSize != 0 && says("file too large", "file size limit", "short write"):
		return fmt.Errorf("the limit on a file's size (ulimit -f) is %s; raise it: %w", size.Format(l.fileSize), err)
	case l.memory() != 0 && says("cannot allocate", "failed to allocate", "unable to allocate", "bad_alloc", "failed to map", "mmap failed", "out of memory", "insufficient memory"):
		return fmt.Errorf("%s is %s; raise it: %w", addressBound, size.Format(l.memory()), err)
	}
	return err
}
