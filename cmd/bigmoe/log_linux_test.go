package main

import (
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// net/http logs a failure to accept from the one goroutine that accepts.
func TestServeAcceptsAgainWithItsLogUnread(t *testing.T) {
	reader, writer := pipe(t)
	s := startServer(t, reader, writer)
	clog(t, s.unread, writer)
	var files unix.Rlimit
	must(t, unix.Prlimit(s.Process.Pid, unix.RLIMIT_NOFILE, nil, &files))
	must(t, unix.Prlimit(s.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Max: files.Max}, nil))
	client, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	must(t, err)
	time.Sleep(200 * time.Millisecond) // the failure shows only in the log
	must(t, client.Close())
	must(t, unix.Prlimit(s.Process.Pid, unix.RLIMIT_NOFILE, &files, nil))
	contains(t, get(t, s.url+"/app/activity"), "busy")
}
