//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/front/measure/bench"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
	"github.com/bigmoe/bigmoe/internal/sys/offheap"
)

// A measured command runs inside a stopwatch inside a balloon. Both are this program, started in a mode.
const (
	balloonMode   = "balloon"
	stopwatchMode = "stopwatch"

	leastLimit = 1024 // MiB
	unlimited  = 0
)

// balloon runs a command while it holds all but limit MiB of the available memory, so that the
// page cache shrinks too. If memory runs out the kernel kills it first, which voids the run.
func balloon(limit string, command []string) error {
	const step = 64 * size.MiB
	mib, err := strconv.ParseInt(limit, 10, 32)
	if err != nil || mib < leastLimit {
		return fmt.Errorf("a balloon leaves %d MiB or more, not %q", leastLimit, limit)
	}
	if err := os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0); err != nil {
		return err
	}
	for held := 0; ; held++ {
		facts, err := machine.Read()
		if err != nil {
			return err
		}
		spare := facts.AvailableMemory - mib*size.MiB
		if held == 0 && spare < 0 {
			return fmt.Errorf("only %s is available, which is under the limit of %d MiB", size.Format(facts.AvailableMemory), mib)
		} else if spare < step {
			break
		}
		block, err := offheap.Alloc(step)
		if err != nil {
			return err
		}
		for i := 0; i < step; i += os.Getpagesize() {
			block.Bytes[i] = 1
		}
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

// stopwatch prints the time and becomes the command, so that filling a balloon is not timed.
// With touch it first uses and frees the available memory: a virtual machine's host may take
// free memory away, and then charges whoever touches it first.
func stopwatch(touch bool, command []string) error {
	if touch {
		available, err := machine.Available()
		if err != nil {
			return err
		}
		block, err := offheap.Alloc(max(0, available-256*size.MiB))
		if err != nil {
			return err
		}
		offheap.Populate(context.Background(), block.Bytes)
		block.Free()
	}
	path, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	fmt.Println(time.Now().UnixNano())
	return syscall.Exec(path, command, os.Environ())
}

// output is what a command printed, and when.
type output struct {
	stdout, stderr     []byte
	started, firstByte time.Time
}

// runCold evicts the model and runs a command with limit MiB of memory.
func (c *comparison) runCold(ctx context.Context, limit int, stdin io.Reader, command ...string) (o output, err error) {
	if err := bench.Evict(c.model.Shards); err != nil {
		return o, err
	}
	command = slices.Concat([]string{c.self, stopwatchMode, strconv.FormatBool(c.touch)}, command)
	if limit != unlimited {
		command = slices.Concat(c.wrapper, []string{strconv.Itoa(limit)}, command)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	pipe, sink := io.Pipe()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, sink, &stderr
	// A killed balloon leaves its command running and holding the pipes, so the whole group is ended.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}, time.Second
	if err := cmd.Start(); err != nil {
		return o, err
	}
	go func() {
		err := cmd.Wait()
		if err != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		}
		sink.CloseWithError(err)
	}()
	stdout := bufio.NewReader(pipe)
	var started int64
	_, clockErr := fmt.Fscanln(stdout, &started)
	_, _ = stdout.Peek(1)
	o.started, o.firstByte = time.Unix(0, started), time.Now()
	if o.stdout, err = io.ReadAll(stdout); err != nil {
		return o, fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()[max(0, stderr.Len()-1000):]))
	}
	if clockErr != nil {
		return o, fmt.Errorf("the wrapper must run its command and print nothing of its own: %w", clockErr)
	}
	o.stderr = stderr.Bytes()
	return o, nil
}
