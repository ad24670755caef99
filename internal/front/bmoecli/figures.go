package bmoecli

import "github.com/bigmoe/bigmoe"

// bmoe-cli divides a pass into I/O, cache management and compute. Here reads
// always overlap compute and management is no phase of its own, so the I/O time
// is the wait for the disk, and all the rest is compute. Both are in nanoseconds.
func waiting(s bigmoe.Step) float64   { return float64(s.Stall.Value) }
func computing(s bigmoe.Step) float64 { return max(0, float64(s.Wall)-waiting(s)) }

// readMiB counts experts that were streamed, and so nothing for the mmap baseline.
func (p *program) readMiB(s bigmoe.Step) float64 {
	if !p.streaming() {
		return 0
	}
	return float64(s.ReadBytes.Value) / mib
}

// hitPercent counts from the start of the process, prompts included.
func (p *program) hitPercent() float64 {
	if !p.cached() {
		return unmeasured
	}
	return figure(p.lifetime.HitRate(), 0.01)
}

func (p *program) budgetMiB() float64 {
	if p.lifetime.CacheBytes.Known {
		return float64(p.lifetime.CacheBytes.Value) / mib
	}
	return float64(p.info.Plan.Cache) / mib
}

func (p *program) residentMiB() (total float64) {
	for i, layer := range p.model.Experts() {
		for _, activity := range layer {
			if activity != bigmoe.ExpertOnDisk {
				total += float64(p.info.Layers[i].ExpertBytes()) / mib
			}
		}
	}
	return min(total, p.budgetMiB()) // in a full cache, some that the last pass used are gone again
}

func (p *program) layerDemandMiB() (most float64) {
	for _, l := range p.info.Layers {
		most = max(most, float64(int64(l.Used)*l.ExpertBytes())/mib)
	}
	return most
}

func (t *turn) tokens() int { return t.stats.Decode.Tokens }

func (t *turn) perToken(total float64) float64 { return per(total, float64(t.tokens())) }

// totals are a turn's figures that the report, BMOE_DONE and the CSV's summary share. Times are in seconds.
type totals struct {
	rate, read, wait                                 float64
	wallEach, computeEach, waitEach                  float64
	cpuEach, faultsEach, overheadEach                float64
	prefill, prefillRate, load, tokenDemand, guessed float64
	guessedExperts, usefulExperts                    float64 // in experts of the mean size
}

func (t *turn) totals() totals {
	d, prefill := t.stats.Decode, t.stats.Prefill
	s := totals{
		rate: per(float64(d.Tokens), d.Wall.Seconds()), read: t.readMiB(d), wait: waiting(d) / second,
		wallEach: t.perToken(d.Wall.Seconds()), computeEach: t.perToken(computing(d) / second), waitEach: t.perToken(waiting(d) / second),
		cpuEach: t.perToken(figure(d.CPU, second)), faultsEach: t.perToken(figure(d.MajorFaults, 1)), overheadEach: t.perToken(t.overhead.Seconds()),
		prefill: prefill.Wall.Seconds(), prefillRate: per(float64(prefill.Tokens), prefill.Wall.Seconds()),
		load: t.info.LoadTime.Seconds(), tokenDemand: float64(t.info.RoutedBytes) / mib,
	}
	early, missed := d.EarlyBytes.Value, d.WantedBytes.Value-d.HitBytes.Value-d.EarlyBytes.Value
	s.guessed = max(float64(early)/mib, s.read-float64(missed)/mib)
	expert := per(s.tokenDemand, t.perToken(float64(t.routed)))
	s.guessedExperts, s.usefulExperts = per(s.guessed, expert), per(float64(early)/mib, expert)
	return s
}
