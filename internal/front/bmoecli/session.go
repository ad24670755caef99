package bmoecli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/bigmoe/bigmoe"
)

// mostQueued requests may wait. Input is not read further until there is room.
const mostQueued = 1024

// A job is a generate command that has been accepted.
type job struct {
	command
	ctx context.Context
}

// A queue holds the jobs that have not been answered yet.
type queue struct {
	jobs chan job

	mu      sync.Mutex
	cancels []context.CancelFunc // oldest first, the running job's included
	err     error                // of reading
}

func (q *queue) add(ctx context.Context, c command) {
	ctx, cancel := context.WithCancel(ctx)
	q.mu.Lock()
	q.cancels = append(q.cancels, cancel)
	q.mu.Unlock()
	q.jobs <- job{c, ctx}
}

// cancel stops the oldest job even if it has not begun, so a cancel sent right after its request is not lost.
func (q *queue) cancel() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.cancels) > 0 {
		q.cancels[0]()
	}
}

func (q *queue) retire() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.cancels[0]()
	q.cancels = q.cancels[1:]
}

// listen fills the queue. After close it reads on, since what is still running may be cancelled.
func (p *program) listen(ctx context.Context, stdin io.Reader, q *queue) {
	in := bufio.NewReader(stdin)
	for open := true; ; {
		line, err := readLine(in)
		c := parseCommand(line, p.question())
		if len(line) > longestLine {
			c.recoverFrom(line[longestLine:])
			c.fault = p.overflow(fmt.Sprintf("a line of over %d MiB", longestLine>>20))
		}
		if c.name == "cancel" {
			q.cancel()
		} else if c.name == "generate" && open {
			q.add(ctx, c)
		}
		if open && (c.name == "close" || err != nil) {
			if open = false; err != nil && !errors.Is(err, io.EOF) {
				q.err = fmt.Errorf("read standard input: %w", err)
			}
			close(q.jobs)
		}
		if err != nil {
			return
		}
	}
}

// serve answers requests in order until it is closed, its input ends or the model fails.
func (p *program) serve(ctx context.Context, stdin io.Reader) error {
	if err := p.open(ctx, nil); err != nil {
		p.sendError(0, true, err)
		return err
	}
	defer p.close()
	p.startRecords()
	p.out.message("READY", []field{
		{"load_s", decimals(3, p.info.LoadTime.Seconds())}, {"arch", p.info.Architecture}, {"n_ctx", p.context},
		{"think_ctl", p.info.ThinkingSwitch}, {"n_expert_used", p.widest.Used}, {"lossless", p.info.Lossless},
	}...)
	q := &queue{jobs: make(chan job, mostQueued)}
	go p.listen(ctx, stdin, q)
	for p.out.err == nil && ctx.Err() == nil {
		select {
		case j, open := <-q.jobs:
			if !open {
				return q.err
			}
			if err := p.serveJob(j, q); err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// serveJob returns only an error that ends the session.
func (p *program) serveJob(j job, q *queue) error {
	p.out.message("BEGIN", field{"id", j.id})
	if j.fault != nil {
		q.retire()
		p.sendError(j.id, false, j.fault)
		return nil
	}
	t, err := p.generate(j.ctx, j.question)
	cancelled := t != nil && j.ctx.Err() != nil && errors.Is(err, context.Cause(j.ctx))
	q.retire() // before the client learns of it, so that its next cancel is for the next job
	switch _, refused := errors.AsType[*bigmoe.RequestError](err); {
	case err == nil || cancelled:
		t.sendDone(j.id, cancelled)
	case refused:
		p.sendError(j.id, false, err)
	default:
		p.sendError(j.id, true, err)
		return err
	}
	return nil
}

func (p *program) sendError(id int64, fatal bool, err error) {
	p.out.message("ERROR", field{"id", id}, field{"fatal", fatal}, field{"msg", err.Error()})
}

func (t *turn) sendDone(id int64, cancelled bool) {
	s := t.totals()
	t.out.message("DONE", []field{
		{"id", id}, {"cancelled", cancelled}, {"tokens", t.tokens()}, {"tok_s", decimals(3, s.rate)},
		{"prefill_s", decimals(3, s.prefill)}, {"prefill_tps", decimals(2, s.prefillRate)}, {"load_s", decimals(3, s.load)},
		{"cache_hit_pct", decimals(1, t.hitPercent())}, {"n_prompt", t.stats.Prefill.Tokens}, {"n_past", t.held},
		{"compute_s_tok", decimals(4, s.computeEach)}, {"io_s_tok", decimals(4, s.waitEach)},
		{"cache_resident_mib", decimals(0, t.residentMiB())}, {"cache_budget_mib", decimals(0, t.budgetMiB())}, {"read_mib", decimals(1, s.read)},
		{"stall_s_tok", decimals(4, s.waitEach)}, {"mgmt_s_tok", decimals(4, 0)}, {"majflt_tok", decimals(2, s.faultsEach)},
		{"cpu_s_tok", decimals(4, s.cpuEach)}, {"token_demand_mib", decimals(1, s.tokenDemand)},
		{"mtp_drafted", 0}, {"mtp_accepted", 0}, {"mtp_decodes", 0}, {"mtp_draft_s_tok", decimals(4, 0)}, {"drafted_steps", 0},
		{"loop_overhead_s_tok", decimals(4, s.overheadEach)}, {"lossless", t.info.Lossless},
		{"reasoning", t.reasoning.String()}, {"text", t.text.String()},
	}...)
}
