package spin

import "golang.org/x/sys/unix"

// yield tells the runtime of its system call. A raw one could never be
// pre-empted, so a collection that had stopped the thread waited for would never end.
func yield() { _, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
