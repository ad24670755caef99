package modelfile

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode"
)

// Problem is the kind of an Error.
type Problem int

// The reasons for which Open refuses a path.
const (
	Missing      Problem = iota + 1 // no such file, or no model in the folder
	Unreadable                      // the system would not open or read it
	Ambiguous                       // a folder holds several models
	NotAModel                       // some other kind of file
	Truncated                       // it ends early
	Damaged                         // its header makes no sense
	MissingShard                    // another shard is absent or cannot be named
	ForeignShard                    // it does not belong with the other shards
)

// Error is a refusal of a file.
type Error struct {
	Path    string
	Problem Problem
	Detail  string // the cause and the remedy
}

func (e *Error) Error() string { return printable(e.Path + ": " + e.Detail) }

func refuse(path string, problem Problem, format string, args ...any) error {
	return &Error{path, problem, fmt.Sprintf(format, args...)}
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return refuse(path, Unreadable, "%v; check the path, its permissions and its disk", err)
}

// printable keeps a file's own text from steering a terminal.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}
