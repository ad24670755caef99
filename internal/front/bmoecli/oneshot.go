package bmoecli

import "context"

// answer generates once from the prompt in the flags.
func (p *program) answer(ctx context.Context) error {
	if err := p.open(ctx, new(p.request(p.question(), p.chatml))); err != nil {
		return err
	}
	defer p.close()
	t, err := p.generate(ctx, p.question())
	if t == nil {
		return err
	}
	if !t.protocol {
		p.out.printf("\n\n")
	}
	if err != nil && ctx.Err() == nil { // after Ctrl-C the figures so far are still wanted
		return err
	}
	if t.protocol {
		p.out.printf("=== answer ===\n%s\n=== perf ===\n", t.text.String())
	}
	t.report()
	return err
}

// report prints the lines that scripts pick figures from.
func (t *turn) report() {
	s, printf := t.totals(), t.out.printf
	printf("generation: %d tokens, %.3f s/token (%.3f tok/s)\n", t.tokens(), s.wallEach, s.rate)
	if threads := t.info.Plan.Threads; s.cpuEach > 0 {
		printf("compute: %.1f%% CPU occupancy (%.4f cpu-s/token over %d threads), %.2f major faults/token\n",
			100*per(s.cpuEach, s.wallEach*float64(threads)), s.cpuEach, threads, s.faultsEach)
	}
	if prompt := t.stats.Prefill.Tokens; prompt > 0 {
		printf("prefill: %d tokens, %.3f s (%.1f tok/s) | model load %.3f s | TTFT %.3f s\n", prompt, s.prefill, s.prefillRate, s.load, s.load+s.prefill)
	}
	if t.streaming() {
		t.reportStreaming(s)
	}
	if !t.info.Lossless {
		printf("fidelity: %s\n", t.info.Fidelity())
	}
}

func (t *turn) reportStreaming(s totals) {
	printf := t.out.printf
	printf("moe-stream: read %.1f MiB (%.2f MiB/token), decode %.3f s/token (compute %.3f + cache mgmt 0.000 + flash I/O %.3f s/token, %.0f MiB/s)\n",
		s.read, t.perToken(s.read), s.wallEach, s.computeEach, s.waitEach, per(s.read, t.stats.Decode.Wall.Seconds()))
	if hits := t.hitPercent(); hits != unmeasured {
		printf("moe-cache: %.1f%% hit, resident %.1f MiB", hits, t.residentMiB())
		if t.autoCache {
			printf(", budget %.0f MiB (auto)", t.budgetMiB())
		}
		printf("\n")
	}
	if t.overlap {
		printf("moe-overlap: stall %.3f s/token\n", s.waitEach)
	}
	if t.prefetching() {
		printf("moe-prefetch: %.1f MiB speculative, %.0f/%.0f experts useful (%.0f%%)\n",
			s.guessed, s.usefulExperts, s.guessedExperts, 100*per(s.usefulExperts, s.guessedExperts))
	}
	if threshold := t.info.Lossy.DropCold; threshold > 0 {
		printf("moe-drop: %d/%d routed experts dropped (%.1f%%), threshold %.2f x uniform\n",
			t.dropped, t.routed, 100*per(float64(t.dropped), float64(t.routed)), threshold)
	}
}
