package quality

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/base/size"
)

// String lays the report out for a terminal, without its notes.
func (r *Report) String() string {
	var text strings.Builder
	work := fmt.Sprintf("%d tokens", r.Tokens)
	if r.Problems > 0 {
		work = fmt.Sprintf("%d problems", r.Problems)
	}
	fmt.Fprintf(&text, "%s: %s, a cache of %s. In brackets, 95%% intervals.\n\n", r.Fidelity, work, size.Format(r.Lossless.CacheBytes))
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	row := func(name string, cell func(*Run) string, change string) {
		if fmt.Fprintf(table, "%s\t%s", name, cell(r.Lossless)); r.Lossy != nil {
			fmt.Fprintf(table, "\t%s\t%s", cell(r.Lossy), change)
		}
		fmt.Fprintln(table)
	}
	lossyOnly := func(lossless, lossy string) func(*Run) string {
		return func(run *Run) string {
			if run == r.Lossy {
				return lossy
			}
			return lossless
		}
	}
	row("", lossyOnly("Lossless", "Lossy"), "Change")
	var change string
	if d := r.Divergence; d != nil {
		ratio := d.PerplexityRatio
		change = Estimate{ratio.Value - 1, ratio.Low - 1, ratio.High - 1}.format("%+.1f%%", 100)
	} else if f := r.Flips; f != nil {
		change = fmt.Sprintf("%d lost, %d gained (p = %.2g)", f.Lost, f.Gained, f.P)
	}
	if r.Problems > 0 {
		row("Correct", func(run *Run) string {
			return fmt.Sprintf("%d: %s", run.Grades.Correct, run.Grades.Accuracy.format("%.0f%%", 100))
		}, change)
		row("Cut short", func(run *Run) string { return fmt.Sprint(run.Grades.CutShort) }, "")
	} else {
		row("Perplexity", func(run *Run) string { return run.Perplexity.format("%.2f", 1) }, change)
	}
	if d := r.Divergence; d != nil {
		row("KL divergence, nats", lossyOnly("", d.KL.format("%.4f", 1)), "")
		row("Top-1 agreement", lossyOnly("", d.Agreement.format("%.1f%%", 100)), "")
	}
	if r.Lossy != nil && r.Lossy.lossy.QuantisesContext() {
		share := float64(r.Lossy.ContextBytes) / float64(r.Lossless.ContextBytes)
		row("Context's memory", func(run *Run) string { return size.Format(run.ContextBytes) }, fmt.Sprintf("%+.1f%%", 100*(share-1)))
	}
	row("Cache hits", func(run *Run) string { return figure(run.HitRate, "%.1f%%", 100) }, "")
	row("MiB read a token", func(run *Run) string { return figure(run.ReadPerToken, "%.1f", 1.0/size.MiB) }, figure(r.BytesSaved, "%+.1f%%", -100))
	row("ms a token", func(run *Run) string { return figure(run.SecondsPerToken, "%.1f", 1000) }, figure(r.TimeSaved, "%+.1f%%", -100))
	table.Flush()
	return text.String()
}

func (e Estimate) format(verb string, scale float64) string {
	return fmt.Sprintf(verb+" ("+verb+" to "+verb+")", scale*e.Value, scale*e.Low, scale*e.High)
}

func figure(f base.Maybe[float64], verb string, scale float64) string {
	if !f.Known {
		return "not measured"
	}
	return fmt.Sprintf(verb, scale*f.Value)
}
