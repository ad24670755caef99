package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/front/console"
	"github.com/bigmoe/bigmoe/internal/front/record"
)

// replayReport is what replay --json prints.
type replayReport struct {
	Version      int          `json:"version"`
	Model        string       `json:"model"`
	Lossless     bool         `json:"lossless"`
	ExpertBytes  int64        `json:"expert_bytes"`
	PromptTokens int          `json:"prompt_tokens"`
	Tokens       int          `json:"tokens"`
	Rows         []record.Row `json:"caches"`
}

var sizeList = regexp.MustCompile(`[0-9]{3},|,\s*[0-9]{4}`) // which size.Parse would take for one number

func (a *app) replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay TRACE",
		Short: "Show what each cache size would do for a recorded run",
		Long: "Replay runs a file written by --route-trace through the expert cache, with no model and no disk, and prints\n" +
			"the generated tokens' hit rate and bytes read, beside LRU and the optimum that knows the future.",
		Example: "  bigmoe replay routes.csv --cache-mb 2000 --cache-mb 6G",
		Args:    cobra.ExactArgs(1),
	}
	var sizes []int64
	cmd.Flags().Func("cache-mb", "a cache `size` to try, in MiB or with a unit; may be repeated (default: a range)", func(text string) error {
		if sizeList.MatchString(text) {
			return errors.New("repeat the flag for each size")
		}
		bytes, err := size.Parse(text, size.MiB)
		sizes = append(sizes, bytes)
		return err
	})
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		report, err := replay(args[0], sizes)
		if err != nil {
			return err
		}
		if !report.Lossless {
			a.status.Notice("the trace is of a lossy run, whose choices may depend on its own cache: record a lossless one to size a cache")
		}
		if *asJSON {
			return json.NewEncoder(a.stdout).Encode(report)
		}
		return a.printReplay(report)
	}
	return cmd
}

func replay(path string, sizes []int64) (report replayReport, err error) {
	file, err := os.Open(path)
	if err != nil {
		return report, err
	}
	defer file.Close()
	routes, err := record.ReadRoutes(file)
	if err != nil {
		return report, fmt.Errorf("%s: %w", path, err)
	}
	if sizes == nil {
		sizes = routes.Sizes()
	}
	report = replayReport{Version: 1, Model: routes.Model, Lossless: !routes.Lossy, ExpertBytes: routes.Bytes(), PromptTokens: routes.PromptTokens, Tokens: routes.DecodedTokens}
	for _, bytes := range sizes {
		row, err := routes.Replay(bytes)
		if err != nil {
			return report, err
		}
		report.Rows = append(report.Rows, row)
	}
	return report, nil
}

func (a *app) printReplay(r replayReport) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "%s: %s of experts; %d generated tokens after %d of prompt.\n\n",
		console.Inert(filepath.Base(r.Model)), size.Format(r.ExpertBytes), r.Tokens, r.PromptTokens)
	fmt.Fprintln(table, "Cache MiB\tBigMoe hits\tMiB/token\tLRU hits\tMiB/token\tOptimal hits\tMiB/token\t")
	for _, row := range r.Rows {
		fmt.Fprintf(table, "%.6g\t", float64(row.CacheBytes)/size.MiB)
		for _, o := range []record.Outcome{row.BigMoe, row.LRU, row.Optimal} {
			fmt.Fprintf(table, "%.1f%%\t%.1f\t", 100*o.HitRate, o.ReadPerToken/size.MiB)
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}
