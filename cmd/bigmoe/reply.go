package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/console"
	"github.com/bigmoe/bigmoe/internal/machine"
	"github.com/bigmoe/bigmoe/internal/size"
	"github.com/bigmoe/bigmoe/internal/telemetry"
)

// A reply prints one answer as it comes, and its summary. It keeps its own
// account of the events, since after Ctrl-C it may have to finish before the engine does.
type reply struct {
	*app
	json   bool
	record *record

	mu       sync.Mutex
	info     *bigmoe.Info // nil until the model is open
	result   bigmoe.Result
	openLine io.Writer // the stream whose last line has no newline yet
	finished bool
	err      error
}

func (p *reply) generate(ctx context.Context, model *bigmoe.Model, r bigmoe.Request) error {
	info := model.Info()
	p.locked(func() {
		p.info = &info
		p.status.Printf("%s: %s", info.Name, info.Plan.Summary)
		p.record.begin(info, r)
	})
	r.OnEvent = func(e bigmoe.Event) { p.locked(func() { p.show(e) }) }
	result, err := model.Generate(ctx, r)
	p.locked(func() { p.result = result })
	return err
}

func (p *reply) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.finished {
		do()
	}
}

func (p *reply) show(e bigmoe.Event) {
	switch {
	case e.Prefill != nil && e.Prefill.Done < e.Prefill.Total:
		p.result.PromptTokens = e.Prefill.Total
		p.status.Count("Reading the prompt", e.Prefill.Done, e.Prefill.Total)
	case e.Step != nil:
		p.result.Stats.Add(*e.Step)
		p.record.write(*e.Step)
	case e.Notice != "":
		p.endLine()
		p.status.Notice(e.Notice)
	case e.Reasoning != "":
		p.result.Message.Reasoning += e.Reasoning
		p.print(p.stderr, e.Reasoning)
	case e.Text != "":
		p.result.Message.Content += e.Text
		p.print(p.stdout, e.Text)
	}
}

func (p *reply) print(stream io.Writer, text string) {
	if p.json {
		return
	}
	p.status.Clear()
	if p.openLine != stream {
		p.endLine()
	}
	p.err = cmp.Or(p.err, console.Write(stream, text))
	if p.openLine = stream; strings.HasSuffix(text, "\n") {
		p.openLine = nil
	}
}

func (p *reply) endLine() {
	if p.openLine != nil {
		fmt.Fprintln(p.openLine)
		p.openLine = nil
	}
}

// finish prints the summary of a run that ended with cause, and returns any error of printing or recording.
func (p *reply) finish(cause error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.finished = true; p.info == nil {
		return nil
	}
	p.endLine()
	if errors.Is(cause, context.Canceled) {
		p.result.Finish = bigmoe.FinishCancelled
	}
	report := p.report()
	if p.result.Finish == bigmoe.FinishContext {
		p.status.Notice(fmt.Sprintf("the answer was cut short: the context of %d tokens is full; raise it with -c", p.info.Plan.Context))
	}
	summary := []string{fmt.Sprintf("%d tokens after a prompt of %d", report.Tokens, report.PromptTokens)}
	if figures := p.result.Stats.String(); figures != "" {
		summary = append(summary, figures)
	}
	if report.PeakRSS.Known {
		summary = append(summary, "peak memory "+size.Format(report.PeakRSS.Value))
	}
	p.status.Printf("[%s, lossless]", strings.Join(summary, ", "))
	if p.json {
		encoder := json.NewEncoder(p.stdout)
		encoder.SetEscapeHTML(false)
		p.err = encoder.Encode(report)
	}
	return errors.Join(p.err, p.record.close())
}

type figure = telemetry.Maybe[float64]

// report is what --json prints.
type report struct {
	Text         string        `json:"text"`
	Reasoning    string        `json:"reasoning"`
	Finish       bigmoe.Finish `json:"finish"`
	Tokens       int           `json:"tokens"`
	TokenIDs     []int32       `json:"token_ids"`
	PromptTokens int           `json:"prompt_tokens"`

	Load         float64                `json:"load_s"`
	FirstToken   figure                 `json:"ttft_s"`
	PrefillRate  figure                 `json:"prefill_tok_s"`
	DecodeRate   figure                 `json:"decode_tok_s"`
	ReadPerToken figure                 `json:"read_bytes_per_token"`
	HitRate      figure                 `json:"cache_hit_rate"`
	StallShare   figure                 `json:"stall_share"`
	PeakRSS      telemetry.Maybe[int64] `json:"peak_rss_bytes"`
	Lossless     bool                   `json:"lossless"`
	Settings     map[string]string      `json:"settings"`
}

func (p *reply) report() report {
	r, s, peak := p.result, p.result.Stats, machine.Usage().PeakRSS
	out := report{
		Text: r.Message.Content, Reasoning: r.Message.Reasoning, Finish: r.Finish,
		Tokens: max(len(r.Tokens), s.Decode.Tokens), TokenIDs: r.Tokens, PromptTokens: r.PromptTokens,
		Load: p.info.LoadTime.Seconds(), FirstToken: telemetry.Seconds(s.FirstToken), PrefillRate: s.PrefillRate(), DecodeRate: s.DecodeRate(),
		ReadPerToken: s.Decode.ReadPerToken(), HitRate: s.Decode.HitRate(), StallShare: s.Decode.StallShare(),
		PeakRSS: telemetry.Maybe[int64]{Value: peak, Known: peak != machine.Unmeasured}, Lossless: p.info.Lossless, Settings: map[string]string{},
	}
	for _, setting := range p.info.Settings {
		out.Settings[setting.Name] = setting.Value
	}
	return out
}
