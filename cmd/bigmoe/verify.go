package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/base/size"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify MODEL",
		Short: "Check that streaming gives the same bits as stock llama.cpp",
		Long: "Verify runs made-up prompt tokens and some generated ones through stock llama.cpp, then streams them\n" +
			"through a small cache, and exits 0 only if every logit has the same bits. Stock llama.cpp maps the\n" +
			"whole model, so for one larger than memory this takes minutes.",
		Args: needsModel(0),
	}
	prompt := cmd.Flags().IntP("prompt-tokens", "p", 64, "length of the prompt")
	generated := cmd.Flags().IntP("max-tokens", "n", 8, "tokens to generate")
	options := a.engineFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, err := a.setupFor(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return a.verify(cmd.Context(), path, *options, *prompt, *generated)
	}
	return cmd
}

func (a *app) verify(ctx context.Context, path string, options bigmoe.Options, prompt, generated int) error {
	return interruptibly(ctx, func(ctx context.Context) error {
		a.status.Bytes("Comparing with stock llama.cpp", 0, 0)
		v, err := bigmoe.Verify(ctx, path, options, prompt, generated)
		if err != nil {
			return err
		}
		streamed := fmt.Sprintf("%d bytes (%s) of experts streamed through a cache of %s", v.StreamedBytes, size.Format(v.StreamedBytes), size.Format(v.CacheBytes))
		if v.StreamedBytes == 0 {
			streamed = "0 bytes of experts streamed, as the model uses none"
		}
		var lossy []string
		if used := options.Lossy.ExpertsUsed; used != 0 {
			lossy = append(lossy, fmt.Sprintf("--n-expert-used %d", used))
		}
		for _, flag := range [][2]string{{"--cache-type-k ", options.Lossy.CacheTypeK}, {"--cache-type-v ", options.Lossy.CacheTypeV}} {
			if name := base.CacheType(flag[1]); name != "" {
				lossy = append(lossy, flag[0]+name)
			}
		}
		if lossy != nil {
			streamed += "; both ran with the lossy " + strings.Join(lossy, " ")
		}
		if v.Different > 0 {
			return fmt.Errorf("%d of %d logits differ from stock llama.cpp's, first at token %d; %s", v.Different, v.Logits, v.FirstPosition, streamed)
		}
		_, err = fmt.Fprintf(a.stdout, "Identical: all %d logits have the same bits as stock llama.cpp's; %s.\n", v.Logits, streamed)
		return err
	})
}
