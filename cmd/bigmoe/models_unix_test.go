//go:build unix

package main

import (
	"testing"

	"github.com/creack/pty"
)

func TestLargeDownloadAsksOnATerminal(t *testing.T) {
	asked := hugeModel(t)
	for answer, want := range map[string]bool{"\n": false, "no\n": false, " Y\n": true} {
		keyboard, terminal, err := pty.Open()
		must(t, err)
		defer keyboard.Close()
		defer terminal.Close()
		plan := program(t, "plan", "o/r")
		plan.Stdin, plan.Stderr = terminal, terminal
		go func() { _, _ = keyboard.WriteTo(&plan.log) }()
		_, err = keyboard.WriteString(answer)
		must(t, err)
		if plan.exits(1); asked() != want {
			t.Errorf("after %q:\n%s", answer, &plan.log)
		}
	}
}
