//go:build unix

package doctor

import "golang.org/x/sys/unix"

func addressLimit() (least int64) {
	for _, resource := range []int{unix.RLIMIT_AS, unix.RLIMIT_DATA} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil && limit.Cur < 1<<62 && (least == 0 || int64(limit.Cur) < least) {
			least = int64(limit.Cur)
		}
	}
	return least
}
