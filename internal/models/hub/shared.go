package hub

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bigmoe/bigmoe/internal/sys/lockfile"
)

// Newer huggingface_hub keeps a file once for all repositories, as blobs/XX/HASH at the top of the cache.
// A repository's blob then links there, and HASH.refs lists such links. We read and remove these, and write none.
const sharedMarker, sharedVersion = "blobs/.huggingface-shared-blobs", "1\n"

var sharedLink = regexp.MustCompile(`^\.\./\.\./(blobs/[0-9a-f]{2}/[0-9a-f]{64})$`)

// releaseShared deletes the shared file that a removed blob linked to, if nothing else does.
// As in huggingface_hub, any doubt keeps it.
func (h *Hub) releaseShared(link string) (freed int64) {
	parts := sharedLink.FindStringSubmatch(filepath.ToSlash(link))
	if parts == nil {
		return 0
	}
	cache, err := os.OpenRoot(h.Dir)
	if err != nil {
		return 0
	}
	defer cache.Close()
	name := parts[1]
	shared, err := cache.Lstat(name)
	if version, _ := cache.ReadFile(sharedMarker); err != nil || string(version) != sharedVersion {
		return 0
	}
	lock, err := lockfile.Take(context.Background(), filepath.Join(h.Dir, name+".lock"), 0o666, func() {})
	if err != nil {
		return 0
	}
	defer lock.Close()
	users, err := cache.ReadFile(name + ".refs")
	if err != nil {
		return 0
	}
	for user := range strings.FieldsSeq(string(users)) {
		if info, err := cache.Stat(user); err == nil && os.SameFile(info, shared) || err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0
		}
	}
	if cache.Remove(name) != nil {
		return 0
	}
	_ = cache.Remove(name + ".refs")
	return shared.Size()
}
