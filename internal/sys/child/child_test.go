package child

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
)

func init() {
	if os.Getenv(jobVariable) == "stuck" { // as an earlier init is that waits for a lock of the parent's
		time.Sleep(time.Hour)
	}
	Serve("test", Limits{Memory: 1 << 30, CPU: time.Minute}, func(j *Job, act string) {
		fmt.Print("other output")
		j.Step()
		switch act {
		case "panic":
			fmt.Fprint(os.Stderr, "last\x1b words\n\n")
			panic("gone")
		case "exit":
			os.Exit(0)
		case "grow":
			j.Limit(Limits{Memory: 32 << 20, CPU: time.Minute})
			defer runtime.KeepAlive(bytes.Repeat([]byte{1}, 64<<20))
			time.Sleep(time.Hour)
		case "spin":
			for j.Limit(Limits{Memory: 1 << 30, CPU: 50 * time.Millisecond}); ; {
				runtime.Gosched()
			}
		case "sleep":
			time.Sleep(time.Hour)
		}
	})
}

func start(t *testing.T, act string) *Process {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p, err := Start(exec.Command(self), "test", act)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	if err := p.Step(); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestEveryEndIsAnAnswer(t *testing.T) {
	for act, want := range map[string]string{
		"return": "<nil>",
		"panic":  "last words; panic: gone",
		"exit":   "exit status 0",
		"grow":   "it took more than 32 MiB of memory",
		"spin":   "it had not finished after 50ms of computing",
	} {
		p := start(t, act)
		if step, wait := p.Step(), p.Wait(); fmt.Sprint(step) != want || fmt.Sprint(wait) != want || p.cmd.ProcessState == nil {
			t.Errorf("%s: %v, then %v, in state %v; want %s", act, step, wait, p.cmd.ProcessState, want)
		}
	}
}

func TestChildEndsWithItsParent(t *testing.T) {
	p := start(t, "sleep")
	if err := p.stdin.Close(); err != nil {
		t.Fatal(err)
	}
	if err := p.Wait(); !strings.Contains(fmt.Sprint(err), "parent has gone") {
		t.Error(err)
	}
}

func TestProgramThatDoesNotServeIsNoChild(t *testing.T) {
	self, _ := os.Executable()
	for _, cmd := range []*exec.Cmd{exec.Command(self + ".missing"), exec.Command(self, "-test.run=^$")} {
		if _, err := Start(cmd, "unknown", ""); err == nil {
			t.Errorf("%v started", cmd)
		}
	}
}

func TestProgramThatIsStuckBeforeItServesIsNoChild(t *testing.T) {
	defer func(usual time.Duration) { startPatience = usual }(startPatience)
	startPatience = 50 * time.Millisecond
	self, _ := os.Executable()
	cmd := exec.Command(self)
	if _, err := Start(cmd, "stuck", ""); err == nil || cmd.ProcessState == nil {
		t.Errorf("%v, in state %v", err, cmd.ProcessState)
	}
}
