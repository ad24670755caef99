package kernel

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/bigmoe/bigmoe/internal/base/size"
)

// The weights that Bandwidth times. The most is several times the caches of a desktop CPU.
// The least allows for caches that the OS does not list.
const leastWeights, mostWeights = 64 * size.MiB, 512 * size.MiB

// weightsFor returns how many bytes of weights Bandwidth takes in that much room. Unless they are
// several times the CPU's caches, it would time those. Caches of 0 are unknown, and may be large.
func weightsFor(room int64, threads int, caches int64) (int64, error) {
	least := int64(mostWeights)
	if caches > 0 {
		least = min(max(4*caches, leastWeights), mostWeights)
	}
	scratch := 16*size.MiB + int64(threads)*2*size.MiB
	if room < least+scratch {
		return 0, fmt.Errorf("timing memory needs %s to spare, and there is %s", size.Format(least+scratch), size.Format(max(room, 0)))
	}
	return min(room-scratch, mostWeights), nil
}

// cacheBytes adds up the CPU's caches as Linux lists them. It returns 0 unless it finds the size of each.
func cacheBytes(root fs.FS) (total int64) {
	dirs, _ := fs.Glob(root, "sys/devices/system/cpu/cpu[0-9]*/cache/index[0-9]*")
	seen := map[[2]string]bool{}
	for _, dir := range dirs {
		read := func(name string) string {
			data, _ := fs.ReadFile(root, path.Join(dir, name))
			return strings.TrimSpace(string(data))
		}
		var kibibytes int64
		if _, err := fmt.Sscanf(read("size"), "%dK", &kibibytes); err != nil {
			return 0
		}
		if cache := [2]string{path.Base(dir), read("shared_cpu_list")}; !seen[cache] {
			seen[cache], total = true, total+kibibytes<<10
		}
	}
	return total
}
