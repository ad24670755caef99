package bigmoe_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/gguf/synth"
)

// written returns the bytes that this process has written so far, by the OS's count.
func written(t *testing.T) int64 {
	text, err := os.ReadFile("/proc/self/io")
	must(t, err)
	n, err := strconv.ParseInt(string(regexp.MustCompile(`wchar: (\d+)`).FindSubmatch(text)[1]), 10, 64)
	must(t, err)
	return n
}

func TestConversationsThatTakeTurnsAreWrittenAboutOnce(t *testing.T) {
	for _, c := range []struct {
		spec     synth.Spec
		rowBytes int
	}{{synth.Spec{}, 1024}, {synth.Spec{Architecture: synth.GPTOSS}, 512}, {largeCheckpoints, 512}} {
		path := write(t, c.spec)
		m := open(t, path, bigmoe.Options{StateDir: t.TempDir()})
		before := written(t)
		conversations, aside := takeTurns(t, m, 6)
		must(t, m.Close())
		total := written(t) - before - int64(aside*c.rowBytes) // those cannot be told from a first turn

		var states int64 // each alone, with no more than it needs
		for _, r := range conversations {
			dir := t.TempDir()
			m := open(t, path, bigmoe.Options{StateDir: dir})
			r.Messages = r.Messages[:len(r.Messages)-2]
			generate(t, m, r)
			must(t, m.Close())
			states += stored(dir)
		}
		if t.Logf("wrote %.2f times the final states", float64(total)/float64(states)); total > states*3/2 {
			t.Error("that is too much")
		}
	}
}

const writerVariable = "BIGMOE_TEST_WRITER"

// TestWriter is the child of the next test. It stores prompts until it is killed.
func TestWriter(t *testing.T) {
	args := filepath.SplitList(os.Getenv(writerVariable))
	if len(args) == 0 {
		t.Skip("runs only as a child")
	}
	m := open(t, args[0], killable(args[1]))
	for i := 0; ; i++ {
		generate(t, m, numbered(i%6))
	}
}

// Every batch is a block, so that a prompt has the same bits however much of it is reused. The prompts do not fit together.
func killable(dir string) bigmoe.Options {
	return bigmoe.Options{StateDir: dir, Batch: 128, StateLimit: 1600 << 10}
}

func numbered(i int) bigmoe.Request {
	r := bigmoe.Request{MaxTokens: 8, IgnoreEnd: true, Sampling: &bigmoe.Sampling{}}
	for n := range 128*(6+i) + 1 {
		r.Tokens = append(r.Tokens, int32(20+(n*(1+i*min(1, n/384))+n/97)%90))
	}
	return r
}

// awaitWrites returns as that many pieces of files have been written in dir.
func awaitWrites(t *testing.T, dir string, writes int) {
	fd, err := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
	must(t, err)
	events := os.NewFile(uintptr(fd), "events")
	defer events.Close()
	_, err = syscall.InotifyAddWatch(fd, dir, syscall.IN_MODIFY)
	must(t, errors.Join(err, events.SetReadDeadline(time.Now().Add(time.Minute))))
	for range writes {
		_, err := events.Read(make([]byte, 64))
		must(t, err)
	}
}

func TestWritersThatShareAStoreAndAreKilledNeverCauseAWrongToken(t *testing.T) {
	for _, architecture := range []synth.Architecture{synth.Split, synth.Hybrid} {
		path, dir := write(t, synth.Spec{Architecture: architecture}), t.TempDir()
		var want [][]int32
		for i := range 6 {
			want = append(want, generate(t, open(t, path, killable("")), numbered(i)).Tokens)
		}
		reused := 0
		for round := range 6 {
			var writers []*exec.Cmd
			for range 2 {
				writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestWriter$")
				writer.Env = append(os.Environ(), writerVariable+"="+path+":"+dir, "TMPDIR="+t.TempDir())
				writer.Stdout, writer.Stderr = os.Stdout, os.Stderr
				must(t, writer.Start())
				writers = append(writers, writer)
			}
			awaitWrites(t, dir, 1+3*round)
			for _, writer := range writers {
				must(t, writer.Process.Kill())
			}
			for _, writer := range writers {
				_ = writer.Wait()
			}
			m := open(t, path, killable(dir))
			got := generate(t, m, numbered(round))
			if must(t, m.Close()); !slices.Equal(got.Tokens, want[round]) {
				t.Errorf("%s, round %d: %v after %d reused tokens, want %v", architecture, round, got.Tokens, got.CachedTokens, want[round])
			}
			reused += got.CachedTokens
		}
		if reused == 0 {
			t.Errorf("%s: nothing was reused", architecture)
		}
	}
}
