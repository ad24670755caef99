//go:build unix

package machine

import "golang.org/x/sys/unix"

func freeSpace(dir string) (int64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return 0, err
	}
	return int64(disk.Bavail * uint64(disk.Bsize)), nil
}
