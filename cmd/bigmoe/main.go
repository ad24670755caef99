// Command bigmoe runs Mixture-of-Experts models that are larger than memory.
package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/bmoecli"
	"github.com/bigmoe/bigmoe/internal/front/console"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

// An app is the streams that commands use.
type app struct {
	stdin          *os.File
	stdout, stderr io.Writer
	status         *console.Status
	verbose, yes   bool
	modelFolder    string
}

const exitInterrupted = 130

func main() {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, status: console.NewStatus(os.Stderr)}
	os.Exit(a.main(context.Background(), os.Args[1:]))
}

func (a *app) main(ctx context.Context, args []string) int {
	if bmoecli.Claims(args) {
		return bmoecli.ExitCode(interruptibly(ctx, func(ctx context.Context) error { return bmoecli.Run(ctx, args, a.stdin, a.stdout, a.stderr) }))
	}
	root := &cobra.Command{
		Use:           "bigmoe",
		Short:         "Run Mixture-of-Experts models larger than memory, with llama.cpp's exact results",
		Version:       bmoecli.Version(),
		Example:       "  bigmoe list\n  bigmoe run model.gguf\n  bigmoe serve",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.verbose, "verbose", false, "show llama.cpp's log")
	root.AddCommand(a.runCommand(), a.continueCommand(), a.chatsCommand(), a.serveCommand(), a.benchCommand(), a.benchTrialCommand(), a.planCommand(), a.verifyCommand(), a.qualityCommand(), a.replayCommand(), a.demoCommand())
	root.AddCommand(a.pullCommand(), a.listCommand(), a.rmCommand(), a.cacheCommand(), a.doctorCommand())
	root.AddCommand(&cobra.Command{Use: "bmoe-cli", Short: "With flags and no command, bigmoe is BigMoeOnEdge's bmoe-cli; this lists the flags", Long: bmoecli.Usage()})
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(explainFlagError)
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	err := root.ExecuteContext(ctx)
	if spool, ok := a.stderr.(*console.Spool); ok {
		defer spool.Flush()
	}
	a.status.Clear()
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		a.status.Printf("interrupted")
		return exitInterrupted
	}
	a.status.Printf("error: %v", machine.NameLimit(err))
	return 1
}

// spoolLog keeps standard error from stopping the program, whatever its reader does. It comes before setup.
func (a *app) spoolLog() {
	a.stderr = console.NewSpool(a.stderr)
	a.status.SetOutput(a.stderr)
	log.SetOutput(a.stderr) // where net/http complains
}

// setup loads llama.cpp. It may start the program again, so it comes before any input is read.
func (a *app) setup(ctx context.Context) error {
	if a.verbose {
		bigmoe.SetLog(a.stderr)
	}
	defer a.status.Clear()
	return interruptibly(ctx, func(ctx context.Context) error {
		// Loading the libraries runs to its end, and a signal that came meanwhile must still stop the command.
		return cmp.Or(bigmoe.Setup(ctx, a.status.Bytes), ctx.Err())
	})
}

// interruptibly runs work with a context that Ctrl-C cancels. Some calls into
// llama.cpp cannot be stopped, so after a moment it returns without work, and
// the caller must be on its way out.
func interruptibly(ctx context.Context, work func(context.Context) error) error {
	const patience = 600 * time.Millisecond
	interrupted, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- work(interrupted) }()
	select {
	case err := <-done:
		if err == nil || interrupted.Err() == nil {
			return err
		}
	case <-interrupted.Done():
		select {
		case <-done:
		case <-time.After(patience):
		}
	}
	return context.Canceled
}

// needsModel accepts a model and at most more further arguments.
func needsModel(more int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name a model, as in: bigmoe " + cmd.Name() + " model.gguf")
		}
		return cobra.MaximumNArgs(1+more)(cmd, args)
	}
}
