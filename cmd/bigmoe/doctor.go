package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bigmoe/bigmoe/internal/front/console"
	"github.com/bigmoe/bigmoe/internal/front/measure/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [MODEL]",
		Short: "Check llama.cpp, memory, the disk and a model, and say what to do",
		Long:  "Doctor downloads no model. It exits with 1 if something is broken, and with 0 if there are only warnings.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			setup := a.setup(cmd.Context())
			if errors.Is(setup, context.Canceled) {
				return setup
			}
			model := ""
			if len(args) > 0 {
				model = args[0]
			}
			return interruptibly(cmd.Context(), func(ctx context.Context) error {
				return doctor.Examine(ctx, setup, model, a.printFinding)
			})
		},
	}
}

func (a *app) printFinding(f doctor.Finding) {
	fmt.Fprintf(a.stdout, "%-8s %-13s %s\n", f.Level, f.Subject, console.Inert(f.Detail))
	if f.Advice != "" {
		fmt.Fprintf(a.stdout, "%22s %s\n", "->", console.Inert(f.Advice))
	}
}
