package server_test

import (
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// breakReads makes every read of the model's open files fail, until the returned function is called.
func (c *crowd) breakReads() (mend func()) {
	unreadable, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		c.Fatal(err)
	}
	defer unreadable.Close()
	originals := map[int]int{}
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); target == c.path {
			fd, _ := strconv.Atoi(entry.Name())
			originals[fd] = 0
		}
	}
	for fd := range originals {
		if originals[fd], err = unix.Dup(fd); err != nil || unix.Dup3(int(unreadable.Fd()), fd, unix.O_CLOEXEC) != nil {
			c.Fatal("cannot replace descriptor", fd)
		}
	}
	return func() {
		for fd, original := range originals {
			if unix.Dup3(original, fd, unix.O_CLOEXEC) != nil || unix.Close(original) != nil {
				c.Fatal("cannot restore descriptor", fd)
			}
		}
	}
}

// cutFile halves the model, until the returned function is called.
func (c *crowd) cutFile() (mend func()) {
	whole, err := os.ReadFile(c.path)
	if err != nil || os.Truncate(c.path, int64(len(whole)/2)) != nil {
		c.Fatal("cannot cut", c.path)
	}
	return func() {
		if err := os.WriteFile(c.path, whole, 0o600); err != nil {
			c.Fatal(err)
		}
	}
}

// round sends requests with a fault in their midst, then bad ones, then requests that must all be right.
func (c *crowd) round(n int) footprint {
	c.faulty.Store(true)
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.run(20*n, 20*n+10)
	}()
	time.Sleep(time.Duration(20+n%60) * time.Millisecond)
	fault := c.breakReads
	if n%4 == 3 {
		fault = c.cutFile
	}
	mend := fault()
	<-done
	mend()
	c.faulty.Store(false)
	for _, body := range []string{`{"messages":`, "{" + conversation("user", strings.Repeat("long ", 1000)) + `,"max_tokens":1}`} {
		response, err := request(c.Context(), c.url+chatPaths[n%2], body)
		if err != nil || response.StatusCode != http.StatusBadRequest {
			c.Fatal(response, err)
		}
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
	return c.run(20*n+10, 20*n+20)
}

// BenchmarkSoak takes half an hour, so give it -timeout 40m.
func BenchmarkSoak(b *testing.B) {
	c := newCrowd(b)
	var rounds []footprint
	for b.Loop() {
		for start := time.Now(); time.Since(start) < 30*time.Minute; {
			rounds = append(rounds, c.round(len(rounds)))
			time.Sleep(2 * time.Second) // idle spells are part of a server's life
		}
	}
	early, late := rounds[len(rounds)/5], rounds[len(rounds)-1]
	b.Logf("%d rounds: %d answers right, %d hung up, %d failed with the reads; after a fifth %+v, at the end %+v",
		len(rounds), c.checked.Load(), c.cut.Load(), c.failed.Load(), early, late)
	if c.failed.Load() == 0 || late.goroutines > early.goroutines+2 || late.heap > early.heap+1 || late.rss > early.rss+16 {
		b.Error("no fault was met, or memory or goroutines grew")
	}
}
