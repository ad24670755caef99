package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/outfile"
	"github.com/bigmoe/bigmoe/internal/telemetry"
)

// A record is the file named by --csv. A nil record drops everything.
type record struct {
	file *outfile.File
	csv  *telemetry.CSV
	err  error
}

func openRecord(path, promptFile string) (*record, error) {
	if path == "" {
		return nil, nil
	}
	file, err := outfile.Open(path, promptFile)
	if err != nil {
		return nil, fmt.Errorf("--csv %s: %w", path, err)
	}
	return &record{file: file}, nil
}

// begin writes the settings, once.
func (r *record) begin(info bigmoe.Info, request bigmoe.Request) {
	if r == nil || r.csv != nil {
		return
	}
	s, seed := *request.Sampling, "random"
	if s.Seed != nil {
		seed = fmt.Sprint(*s.Seed)
	}
	settings := slices.Clone(info.Settings)
	for _, pair := range [][2]any{
		{"template", len(request.Messages) > 0 && info.HasTemplate}, {"max_tokens", request.MaxTokens}, {"ignore_eos", request.IgnoreEnd},
		{"temp", s.Temperature}, {"top_k", s.TopK}, {"top_p", s.TopP}, {"min_p", s.MinP}, {"repeat_penalty", s.RepeatPenalty},
		{"frequency_penalty", s.FrequencyPenalty}, {"presence_penalty", s.PresencePenalty}, {"repeat_last_n", s.PenaltyWindow}, {"seed", seed},
	} {
		settings = append(settings, bigmoe.Setting{Name: fmt.Sprint(pair[0]), Value: fmt.Sprint(pair[1])})
	}
	r.csv, r.err = telemetry.NewCSV(r.file, settings)
}

func (r *record) write(step bigmoe.Step) {
	if r != nil && r.err == nil {
		r.err = r.csv.Write(step)
	}
}

// close returns the first error that writing met.
func (r *record) close() error {
	if r == nil {
		return nil
	}
	if err := cmp.Or(r.err, r.file.Close()); err != nil {
		return fmt.Errorf("--csv: %w", err)
	}
	return nil
}
