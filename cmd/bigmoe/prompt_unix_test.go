//go:build unix

package main

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

func openFile(t *testing.T, path string, flag int) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, flag, 0)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func pipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { reader.Close(); writer.Close() })
	return reader, writer
}

func (c *child) reading(input io.Reader) *child {
	c.Stdin = input
	return c
}

func (c *child) says(words string) {
	c.t.Helper()
	c.await(words, func() bool { return strings.Contains(c.log.String(), words) })
}

// answersAs checks that a run with --json had the prompt of another.
func (c *child) answersAs(want report) {
	c.t.Helper()
	if got := c.exits(0).report(); got.Text != want.Text || got.PromptTokens != want.PromptTokens {
		c.t.Errorf("%q: %q after %d tokens, want %q after %d", c.Args[3:], got.Text, got.PromptTokens, want.Text, want.PromptTokens)
	}
}

func TestThePromptHasEveryPart(t *testing.T) {
	const text = "Some notes\n"
	model, notes, piped := smallModel(t), writeFile(t, "notes", text), strings.NewReader
	run := func(args ...string) *child { return greedy(t, model, append(args, "--json")...) }

	both := run("Some notes\n\nSum up").exits(0).report()
	run("Sum", "up").reading(piped(text)).answersAs(both)
	run("Sum up").reading(openFile(t, notes, os.O_RDONLY)).answersAs(both)
	run("Sum up", "-f", notes).answersAs(both)
	run("Sum up", "-f", "-").reading(piped(text)).answersAs(both)
	run("Sum up", "-f", "/dev/stdin").reading(openFile(t, notes, os.O_RDONLY)).answersAs(both)
	run("-f", writeFile(t, "question", "Sum up\n")).reading(piped(text)).answersAs(both)
	run("Sum up", "-f", notes).reading(piped("First")).answersAs(run("First\n\nSome notes\n\nSum up").exits(0).report())
	run("A: ", "--raw").reading(piped("Q: \n")).answersAs(run("Q: \nA: ", "--raw").exits(0).report())

	keys, terminal, err := pty.Open()
	must(t, err)
	defer keys.Close()
	defer terminal.Close()
	alone := run("Sum up").exits(0).report()
	for _, nothing := range []io.Reader{piped(""), piped(" \r\n"), terminal, openFile(t, os.DevNull, os.O_WRONLY)} {
		run("Sum up").reading(nothing).answersAs(alone)
	}
	closed := run("Sum up")
	closed.Path, closed.Args = "/bin/sh", append([]string{"sh", "-c", `exec "$@" <&-`, "sh"}, closed.Args...)
	closed.answersAs(alone)
}

func TestBadInputBesideAQuestion(t *testing.T) {
	model, notes := smallModel(t), writeFile(t, "notes", "Some notes")
	greedy(t, model, "Sum up").reading(strings.NewReader("\x89PNG\x00")).exits(1, "standard input is not UTF-8")
	greedy(t, model, "Sum up").reading(strings.NewReader(strings.Repeat("a", maxText+1))).exits(1, "standard input is larger")
	silent, _ := pipe(t)
	greedy(t, model, "Sum up", "-f", notes+".missing").reading(silent).exits(1, "notes.missing")
	for _, flag := range []string{"--csv", "--route-trace"} {
		greedy(t, model, "Sum up", "-f", notes, flag, notes).exits(1, "overwritten")
		greedy(t, model, "Sum up", flag, notes).reading(openFile(t, notes, os.O_RDONLY)).exits(1, "overwritten")
	}
	if readFile(t, notes) != "Some notes" {
		t.Error("the notes were changed")
	}
}

func TestLateInputIsAwaitedAloud(t *testing.T) {
	model := smallModel(t)
	reader, writer := pipe(t)
	late := greedy(t, model, "Sum up", "--json").reading(reader)
	must(t, late.Start())
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	must(t, err)
	socket := os.NewFile(uintptr(ends[0]), "socket")
	defer socket.Close()
	defer syscall.Close(ends[1])
	silent := greedy(t, model, "Sum up").reading(socket)
	must(t, silent.Start())

	late.says("Waiting for standard input")
	_, err = writer.WriteString("Some notes\n")
	must(t, err)
	must(t, writer.Close())
	late.answersAs(greedy(t, model, "Some notes\n\nSum up", "--json").exits(0).report())

	silent.says("</dev/null")
	must(t, silent.Process.Signal(os.Interrupt))
	silent.exits(exitInterrupted, "interrupted")
}
