package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/record"
)

// A recorder is the files named by --csv, --route-trace and --io-trace.
type recorder struct {
	record.Set
	csvPath, routePath, ioPath string

	csv   *record.File
	turns int // changes only in a request's turn
}

func traceFlags(flags *pflag.FlagSet) *recorder {
	r := &recorder{}
	flags.StringVar(&r.routePath, "route-trace", "", "record each token's experts in `FILE`, for bigmoe replay")
	flags.StringVar(&r.ioPath, "io-trace", "", "record each read of an expert in `FILE`")
	return r
}

func (r *recorder) tracing() bool { return r.routePath+r.ioPath != "" }

// open fails early on a bad path.
func (r *recorder) open(options bigmoe.Options) (err error) {
	add := func(flag, path string, format record.Format) *record.File {
		if options.NoStream && path != "" && flag != "--csv" {
			err = errors.Join(err, fmt.Errorf("%s records streaming, so it cannot be used with --no-stream", flag))
			return nil
		}
		f, cause := r.Open(flag, path, format)
		if cause != nil {
			err = errors.Join(err, fmt.Errorf("%s %s: %w", flag, path, cause))
		}
		return f
	}
	r.csv = add("--csv", r.csvPath, record.NewStepWriter)
	add("--route-trace", r.routePath, record.NewRouteWriter)
	add("--io-trace", r.ioPath, record.NewIOWriter)
	return err
}

// A recordedModel records each request as one turn.
type recordedModel struct {
	*bigmoe.Model
	recorder *recorder
}

func (m recordedModel) Generate(ctx context.Context, r bigmoe.Request) (bigmoe.Result, error) {
	info, next, turn := m.Info(), r.OnEvent, -1
	if m.recorder.csv != nil {
		m.recorder.Begin(withRequest(info, r), m.recorder.csv)
	}
	r.Trace, r.OnEvent = m.recorder.tracing(), func(e bigmoe.Event) {
		if e.Step != nil {
			if turn < 0 {
				turn, m.recorder.turns = m.recorder.turns, m.recorder.turns+1
			}
			m.recorder.Write(info, turn, *e.Step, e.Trace)
		}
		next(e)
	}
	return m.Model.Generate(ctx, r)
}

// withRequest adds a request's settings to the model's.
func withRequest(info bigmoe.Info, request bigmoe.Request) bigmoe.Info {
	s, seed := *request.Sampling, "random"
	if s.Seed != nil {
		seed = fmt.Sprint(*s.Seed)
	}
	for _, pair := range [][2]any{
		{"template", len(request.Messages) > 0 && info.HasTemplate}, {"max_tokens", request.MaxTokens}, {"ignore_eos", request.IgnoreEnd},
		{"temp", s.Temperature}, {"top_k", s.TopK}, {"top_p", s.TopP}, {"min_p", s.MinP}, {"repeat_penalty", s.RepeatPenalty},
		{"frequency_penalty", s.FrequencyPenalty}, {"presence_penalty", s.PresencePenalty}, {"repeat_last_n", s.PenaltyWindow}, {"seed", seed},
	} {
		info.Settings = append(info.Settings, bigmoe.Setting{Name: fmt.Sprint(pair[0]), Value: fmt.Sprint(pair[1])})
	}
	return info
}
