package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/telemetry"
)

// A record is the file named by --csv. A nil record drops everything.
type record struct {
	file *os.File
	csv  *telemetry.CSV
	err  error
}

func openRecord(path, promptFile string) (*record, error) {
	if path == "" {
		return nil, nil
	}
	file, err := openOutput("--csv", path, promptFile)
	if err != nil {
		return nil, err
	}
	return &record{file: file}, nil
}

// openOutput fails early on a bad path, but keeps an old file until there is something to write.
func openOutput(flag, path string, inUse ...string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	magic := make([]byte, 4)
	_, _ = file.ReadAt(magic, 0)
	this, _ := file.Stat()
	if string(magic) == "GGUF" || slices.ContainsFunc(inUse, func(path string) bool {
		other, _ := os.Stat(path)
		return os.SameFile(this, other)
	}) {
		file.Close()
		return nil, fmt.Errorf("%s: %s is a model or the prompt or another output, and would be overwritten", flag, path)
	}
	return file, nil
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
	_ = r.file.Truncate(0) // a pipe or a terminal has nothing to cut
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
