package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/models/demo"
	"github.com/bigmoe/bigmoe/internal/sys/paths"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo [QUESTION]",
		Short: "Stream a small real model, show the telemetry and confirm the bits",
		Long:  "The first time, demo downloads IBM's Granite 3.1 1B-A400M (2.7 GB) and keeps a 1.4 GB copy in the cache.",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.demo(cmd.Context(), cmp.Or(strings.Join(args, " "), "Why is the sky blue? Answer in two sentences."))
		},
	}
}

func (a *app) demo(ctx context.Context, question string) error {
	if err := a.setup(ctx); err != nil {
		return err
	}
	dir, err := paths.InCache()
	if err != nil {
		return err
	}
	var model demo.Result
	err = interruptibly(ctx, func(ctx context.Context) (err error) {
		model, err = demo.Model(ctx, dir, a.status.Bytes)
		return err
	})
	if err != nil {
		return err
	}
	if !model.Trained {
		a.status.Notice("the trained model could not be had (" + model.Why.Error() + "), so this one has random weights and its text is nonsense")
	}
	options := bigmoe.Options{Progress: a.status.Bytes, Notice: a.status.Notice}
	plan, err := bigmoe.PlanFor(ctx, model.Path, options)
	if err != nil {
		return err
	}
	options.Cache = plan.Cache / 3

	a.status.Printf("%s\n%s\n\n> %s\n", model.Description, model.Path, question)
	greedy := func(bigmoe.Sampling) *bigmoe.Sampling { return &bigmoe.Sampling{} }
	request := bigmoe.Request{Messages: []bigmoe.Message{{Role: "user", Content: question}}, MaxTokens: 128}
	if err := a.answer(ctx, model.Path, request, runFlags{options: &options, sampling: greedy, recorder: &recorder{}}); err != nil {
		return err
	}
	if err := a.verify(ctx, model.Path, options, 32, 8); err != nil {
		return err
	}
	a.status.Printf("\nTo chat with this model: bigmoe run \"%s\"\n`bigmoe list` shows others.", model.Path)
	return nil
}
