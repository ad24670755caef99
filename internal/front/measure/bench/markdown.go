package bench

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/front/console"
	"github.com/bigmoe/bigmoe/internal/gguf/modelfile"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

// Table returns a Markdown table whose first row is its head, or nothing if there is only that.
func Table(rows [][]string) string {
	if len(rows) < 2 {
		return ""
	}
	var text strings.Builder
	for i, row := range rows {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return text.String() + "\n"
}

var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~$@]")

// plain keeps text from a model or the system from being read as Markdown.
func plain(text string) string {
	return markup.ReplaceAllString(console.Inert(strings.Join(strings.Fields(text), " ")), `\$0`)
}

// Preface says what was measured on which machine, and how to read the figures.
// Reports are for sharing, so it names no folder, host or user.
func Preface(model *modelfile.Model, facts machine.Facts) string {
	text := fmt.Sprintf("Model: %s, in %s (%s).", plain(model.Name), plain(filepath.Base(model.Shards[0])), size.Format(model.Size))
	if strings.HasSuffix(model.Name, "(random weights)") {
		text += " Its weights are random: it measures speed, and its text means nothing."
	}
	text += "\n\nMachine: "
	if facts.CPU != "" {
		text += plain(facts.CPU) + ", "
	}
	return text + fmt.Sprintf("%d fast cores, %s of memory with %s available.\n\n", facts.Threads, size.Format(facts.TotalMemory), size.Format(facts.AvailableMemory)) +
		"Figures are medians of interleaved runs, or ratios of medians, with 95% bootstrap intervals. " +
		"With few runs an interval is no wider than the range that was seen.\n\n"
}

// SettingsLine lists how a scenario ran.
func SettingsLine(scenario string, settings []bigmoe.Setting) string {
	var pairs []string
	for _, s := range settings {
		pairs = append(pairs, s.Name+"="+plain(s.Value))
	}
	return "- " + scenario + ": " + strings.Join(pairs, ", ") + "\n"
}
