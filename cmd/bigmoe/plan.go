package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base/size"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan MODEL",
		Short: "Show how a model would run on this machine, and why, without loading weights",
		Args:  needsModel(0),
	}
	options := a.engineFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, err := a.setupFor(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		plan, err := bigmoe.PlanFor(cmd.Context(), path, *options)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "%s\n\n", plan.Summary)
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		for _, reason := range plan.Reasons {
			fmt.Fprintf(table, "%s\t%s\t%s\n", reason.Subject, reason.Choice, reason.Why)
		}
		if !plan.Stock {
			fmt.Fprintf(table, "total\t%s\tat most, while the conversation is short; a long one stays within the budget\n", size.Format(plan.Total()))
		}
		defer func() {
			for _, notice := range plan.Notices {
				a.status.Notice(notice)
			}
		}()
		return table.Flush()
	}
	return cmd
}
