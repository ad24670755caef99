package bmoecli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/front/record"
)

const (
	millisecond, second = float64(time.Millisecond), float64(time.Second)
	mib                 = float64(size.MiB)
	// spareTokens of the context are kept free beyond the prompt and the answer.
	spareTokens = 8
)

// A question is what one generation asks.
type question struct {
	prompt       string
	tokens       int
	think, clear bool
}

func (c *config) question() question {
	return question{prompt: c.prompt, tokens: c.tokens, think: !c.noThink, clear: true}
}

// request puts a question after the history: as a chat's next turn, or else as more of one text.
func (p *program) request(q question, chat bool) bigmoe.Request {
	r := bigmoe.Request{MaxTokens: q.tokens, Sampling: p.sampling(), NoReuse: q.clear, ComputeLast: true}
	messages := append(slices.Clip(p.history), bigmoe.Message{Role: "user", Content: q.prompt})
	if !chat {
		var text strings.Builder
		for _, m := range messages {
			text.WriteString(m.Content)
		}
		r.Prompt = text.String()
		return r
	}
	if r.Messages = messages; !q.think {
		r.Thinking = bigmoe.ThinkingOff
	} else if p.info.ThinkingSwitch == bigmoe.SwitchByTemplate {
		r.Thinking = bigmoe.ThinkingOn
	}
	return r
}

// overflow is worded for the clients that look for "exceeds the session n_ctx".
func (p *program) overflow(what string) error {
	remedy := " or raise -c" // bmoe-cli's context does not grow
	if bound := p.info.Plan.ContextBound; bound == bigmoe.BoundMemory {
		remedy = bound.Remedy()
	}
	return &bigmoe.RequestError{Err: fmt.Errorf("%s exceeds the session n_ctx (%d): shorten it%s", what, p.context, remedy)}
}

func (p *program) overflowOr(err error) error {
	if long, is := errors.AsType[*bigmoe.TooLongError](err); is {
		return p.overflow(fmt.Sprintf("a prompt of %d tokens", long.Tokens))
	}
	return err
}

// A turn follows one generation.
type turn struct {
	*program
	number, asked int
	protocol      bool // print BMOE_ lines, not plain text
	stats         bigmoe.Stats

	text, reasoning strings.Builder // as printed
	unsent          bigmoe.Delta
	last            *bigmoe.Step // the final token's, whose line waits for the end of the text
	inReasoning     bool

	stepEnded       time.Time
	overhead        time.Duration // between passes
	routed, dropped int
}

// generate answers a question, and adds it to the history unless it fails or
// is cancelled. The turn is nil if the model was never asked.
func (p *program) generate(ctx context.Context, q question) (*turn, error) {
	if q.clear {
		p.history, p.held = nil, 0
	}
	r := p.request(q, p.chatml && p.info.HasTemplate)
	length, err := p.model.CountTokens(context.WithoutCancel(ctx), r)
	if err != nil {
		return nil, p.overflowOr(err)
	}
	if q.tokens > p.context-length-spareTokens {
		return nil, p.overflow(fmt.Sprintf("a prompt of %d tokens with %d to generate and %d to spare", length, q.tokens, spareTokens))
	}

	p.startRecords()
	t := &turn{program: p, number: p.turns, asked: q.tokens, protocol: p.progress || p.session}
	p.turns++
	if !t.protocol {
		p.out.printf("%s", q.prompt)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r.Trace = p.routeTrace+p.ioTrace != ""
	r.OnEvent = func(e bigmoe.Event) {
		if t.follow(e); p.out.err != nil { // nobody would see the rest
			stop(p.out.err)
		}
	}
	result, err := p.model.Generate(ctx, r)
	t.finish(err == nil)
	if err == nil {
		p.history = append(p.history, bigmoe.Message{Role: "user", Content: q.prompt}, result.Message)
		p.held = result.PromptTokens + t.tokens()
	}
	return t, err
}

func (t *turn) follow(e bigmoe.Event) {
	switch {
	case e.Notice != "":
		t.status.Notice(e.Notice)
	case e.Step != nil:
		t.step(*e.Step, e.Trace)
	case t.protocol:
		t.unsent.Reasoning += e.Reasoning
		t.unsent.Text += e.Text
	case e.Reasoning != "" || e.Text != "":
		t.markReasoning(e.Reasoning != "")
		t.out.printf("%s%s", e.Reasoning, e.Text)
	}
}

// markReasoning puts back the tags that tell reasoning from the answer in plain output.
func (t *turn) markReasoning(now bool) {
	if now && !t.inReasoning {
		t.out.printf("<think>\n")
	} else if !now && t.inReasoning {
		t.out.printf("\n</think>\n\n")
	}
	t.inReasoning = now
}

func (t *turn) step(s bigmoe.Step, trace *bigmoe.Trace) {
	gap := max(0, time.Since(t.stepEnded)-s.Wall)
	t.stepEnded = time.Now()
	if t.lifetime.Tokens > 0 && s.CacheBytes != t.lifetime.CacheBytes {
		t.resizes++
	}
	t.lifetime.Add(s)
	t.stats.Add(s)
	t.records.Write(t.info, t.number, s, trace)
	if s.Phase != base.DecodePhase {
		return
	}
	t.overhead += gap
	t.countExperts()
	t.writeRow(s, gap)
	if t.tokens() == t.asked {
		t.last = &s
	} else {
		t.sendToken(s)
	}
}

// countExperts takes the experts that a token was routed to and did not use as dropped.
func (t *turn) countExperts() {
	routed := 0
	for _, l := range t.info.Layers {
		routed += l.Used
	}
	if t.routed += routed; t.info.Lossy.DropCold == 0 {
		return
	}
	t.dropped += routed
	for _, activity := range slices.Concat(t.model.Experts()...) {
		t.dropped -= record.Bit(activity == bigmoe.ExpertHit || activity == bigmoe.ExpertFetched)
	}
}

func (t *turn) sendToken(s bigmoe.Step) {
	if !t.protocol {
		return
	}
	read, wait := t.readMiB(s), waiting(s)/millisecond
	if read > 0 || wait > 0 {
		t.out.message("LOAD", field{"mb", decimals(2, read)}, field{"ms", decimals(1, wait)})
	}
	t.out.message("PROGRESS", []field{
		{"step", t.tokens()}, {"steps", t.asked}, {"wall_ms", decimals(1, float64(s.Wall)/millisecond)}, {"io_ms", decimals(1, wait)},
		{"compute_ms", decimals(1, computing(s)/millisecond)}, {"mgmt_ms", decimals(1, 0)}, {"stall_ms", decimals(1, wait)},
		{"read_mb", decimals(2, read)}, {"cache_hit_pct", decimals(1, t.hitPercent())}, {"majflt", decimals(0, figure(s.MajorFaults, 1))},
		{"cpu_ms", decimals(1, figure(s.CPU, millisecond))}, {"dense_resident_frac", decimals(3, unmeasured)},
		{"delta_reasoning", t.unsent.Reasoning}, {"delta_text", t.unsent.Text},
	}...)
	t.reasoning.WriteString(t.unsent.Reasoning)
	t.text.WriteString(t.unsent.Text)
	t.unsent = bigmoe.Delta{}
}

// finish sends the text that was held back to see whether it began a tag or a character.
func (t *turn) finish(whole bool) {
	t.markReasoning(false)
	if t.last != nil {
		t.sendToken(*t.last)
	} else if whole && t.unsent.Text+t.unsent.Reasoning != "" {
		t.sendToken(bigmoe.Step{})
	}
	t.writeSummary()
}
