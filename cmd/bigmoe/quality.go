package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/console"
	"github.com/bigmoe/bigmoe/internal/front/measure/quality"
)

type qualityFlags struct {
	options            *bigmoe.Options
	file, gsm8k        string
	count, replyTokens int
	json               bool
}

func (a *app) qualityCommand() *cobra.Command {
	var f qualityFlags
	cmd := &cobra.Command{
		Use:   "quality MODEL",
		Short: "Measure what a lossy option costs and saves on a model",
		Long: "Quality runs a text through the model with the lossy options and without, one token at a time, and prints\n" +
			"perplexity, KL divergence and top-1 agreement beside the bytes and time saved. With --gsm8k it grades\n" +
			"both runs' answers to arithmetic problems. Give it the --cache-mb that you run with: the loss depends on it.",
		Example: "  bigmoe quality Qwen3-30B-A3B-Q4_K_M.gguf --cache-aware 0.15",
		Args:    needsModel(0),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.quality(cmd.Context(), args[0], f) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "file", "f", "", "score the text in `FILE`, or standard input for - (default: a built-in text)")
	flags.StringVar(&f.gsm8k, "gsm8k", "", "grade the problems in `FILE`, which is in GSM8K's format")
	flags.IntVarP(&f.count, "count", "n", 0, fmt.Sprintf("most tokens to score (default %d), or problems to grade (default: all)", quality.DefaultTokens))
	flags.IntVar(&f.replyTokens, "reply-tokens", 512, "most tokens in the reply to a problem")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	f.options = a.engineFlags(flags)
	cmd.MarkFlagsMutuallyExclusive("file", "gsm8k")
	return cmd
}

func (a *app) quality(ctx context.Context, path string, f qualityFlags) (err error) {
	if f.count < 0 {
		return fmt.Errorf("-n cannot be %d", f.count)
	}
	model, path, err := a.findModel(ctx, path)
	if err != nil {
		return err
	}
	f.options.GoTemplate = model.Template
	text := quality.Sample
	if file := cmp.Or(f.file, f.gsm8k); file != "" {
		if text, err = a.readText(file, ""); err != nil {
			return err
		}
	}
	return interruptibly(ctx, func(ctx context.Context) error {
		report, err := a.measureQuality(ctx, path, text, f)
		if err != nil {
			return err
		}
		if a.status.Clear(); f.json {
			err = json.NewEncoder(a.stdout).Encode(report)
		} else {
			err = console.Write(a.stdout, report.String())
		}
		for _, note := range report.Notes {
			a.status.Notice(note)
		}
		return err
	})
}

func (a *app) measureQuality(ctx context.Context, path, text string, f qualityFlags) (*quality.Report, error) {
	if f.gsm8k == "" {
		return quality.Text(ctx, path, *f.options, text, cmp.Or(f.count, quality.DefaultTokens), a.status.Count)
	}
	problems, err := quality.ParseProblems(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.gsm8k, err)
	}
	problems = problems[:min(len(problems), cmp.Or(f.count, len(problems)))]
	return quality.GSM8K(ctx, path, *f.options, problems, f.replyTokens, a.status.Count)
}
