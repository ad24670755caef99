package flash

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// A Stamp is a path and the version of the file that it named at one moment.
// Whatever is read by that path before Unchanged returns nil is of that version.
type Stamp struct {
	Path     string // as it was given
	absolute string // the program may change its directory
	version
}

type version struct {
	os.FileInfo
	// Changed is the time of the last change of any kind. Unlike ModTime, no program can set it back.
	Changed time.Time
}

// ChangedError reports a file that is no longer the one that was stamped.
type ChangedError struct{ Path, How string }

func (e *ChangedError) Error() string {
	return fmt.Sprintf("%s %s while it was in use", e.Path, e.How)
}

// Stat stamps the file that path names now.
func Stat(path string) (s Stamp, err error) {
	s.Path = path
	if s.version, err = versionAt(path); err == nil {
		s.absolute, err = absolute(path)
	}
	return s, err
}

// RealPath returns the absolute path behind any links.
func (s Stamp) RealPath() string {
	if target, err := filepath.EvalSymlinks(s.absolute); err == nil {
		return target
	}
	return s.absolute
}

// Unchanged returns a *ChangedError if the file was cut, written to or replaced.
func (s Stamp) Unchanged() error { return s.compare(versionAt(s.absolute)) }

func (s Stamp) compare(now version, err error) error {
	how := ""
	switch {
	case errors.Is(err, os.ErrNotExist):
		how = "was removed"
	case err != nil:
		return err
	case !os.SameFile(now.FileInfo, s.FileInfo):
		how = "was replaced"
	case now.Size() < s.Size():
		how = fmt.Sprintf("shrank from %d to %d bytes", s.Size(), now.Size())
	case now.Size() != s.Size() || !now.ModTime().Equal(s.ModTime()):
		how = "was written to"
	case !now.Changed.Equal(s.Changed):
		how = "was written to, or had its attributes changed,"
	default:
		return nil
	}
	return &ChangedError{s.Path, how}
}

// UntouchedSince reports whether the file system shows that the file has been as and where it is since t.
func (s Stamp) UntouchedSince(t time.Time) bool {
	if s.Changed.Nanosecond()%1e7 == 0 || !s.Changed.Before(t) { // FAT's coarse times are all the writer's to set
		return false
	}
	for dir := filepath.Dir(s.RealPath()); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		// A new entry moves both of a folder's times, and a rename only the one.
		if v, err := versionAt(dir); err == nil && !v.Changed.Before(t) && !v.Changed.Equal(v.ModTime()) {
			return false
		}
	}
	return true
}
