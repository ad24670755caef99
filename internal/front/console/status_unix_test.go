//go:build unix

package console

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

func TestATerminalBehindASpoolGetsItsBar(t *testing.T) {
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	defer terminal.Close()
	defer time.AfterFunc(30*time.Second, func() { terminal.Close() }).Stop()
	status := NewStatus(NewSpool(terminal))
	status.Count("Reading the prompt", 1, 2)
	defer status.Clear()
	line, err := bufio.NewReader(screen).ReadString('\n')
	if !strings.Contains(line, "prompt [====") || !strings.Contains(line, "1 / 2") {
		t.Errorf("got %q, %v", line, err)
	}
}
