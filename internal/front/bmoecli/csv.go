package bmoecli

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/record"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

const csvColumns = "step,steps,wall_ms,io_ms,compute_ms,read_bytes,cache_hit_pct,stall_ms,mgmt_ms,majflt,cpu_ms,dense_resident_frac,turn," +
	"majflt_mib,cache_budget_mib,rss_mib,rss_anon_mib,rss_file_mib,swap_mib,mem_available_mib,mem_free_mib,swap_free_mib," +
	"loop_overhead_ms,mtp_batch,mtp_draft_ms,drain_ms,adopt_ms,ra_issue_ms,ra_wd_ms"

// pairs returns a comment line. Values are escaped, so that a model's name cannot start a pair, a cell or a line.
func pairs(start string, fields ...field) string {
	for _, f := range fields {
		if set, isSwitch := f.value.(bool); isSwitch {
			f.value = record.Bit(set)
		}
		start += " " + f.key + "=" + url.PathEscape(fmt.Sprint(f.value))
	}
	return start + "\n"
}

// csvHead records what is in force, which for a flag with no effect is not what was asked.
func (p *program) csvHead() string {
	plan, widest, lossy := p.info.Plan, p.widest, p.info.Lossy
	return "# bmoe_metrics v2\n" + pairs("#", field{"engine", Version()}, field{"engine_name", "bigmoe"}) +
		pairs("#", []field{
			{"model", filepath.Base(p.info.Path)}, {"arch", p.info.Architecture}, {"n_layer", widest.Block + 1}, {"n_expert", widest.Experts},
			{"n_expert_used", widest.Used}, {"threads", plan.Threads}, {"n_ctx", p.context}, {"n_ubatch", plan.Batch}, {"chatml", p.chatml && p.info.HasTemplate},
		}...) +
		pairs("#", []field{
			{"moe_stream", p.streaming()}, {"cache_mb", int64(record.Bit(p.cached())) * plan.Cache >> 20}, {"cache_auto", p.stream && p.autoCache},
			{"cache_floor_mb", plan.Reserve >> 20}, {"cache_ceil_mb", p.ceilingMiB}, {"force_cache", p.forceCache}, {"load_all", false},
			{"io_threads", plan.Readers}, {"o_direct", p.direct()}, {"overlap", p.streaming()}, {"io_two_wave", false}, {"prefetch", 0}, {"route_ahead", 0},
			{"predict_prefetch", p.streaming()}, {"predict_log", false}, {"predict_spec_max", p.predictMax}, {"prefetch_sync", false},
			{"dense_weights", plan.DenseWeights}, {"drop_cold_frac", lossy.DropCold}, {"drop_renorm", !lossy.DropNoRescale}, {"drop_prefill", lossy.DropInPrefill},
			{"cache_aware", lossy.CacheAware}, {"lossless", p.info.Lossless},
		}...) +
		pairs("#", []field{
			{"temp", p.temperature}, {"top_k", p.topK}, {"top_p", p.topP}, {"seed", p.seed}, {"compute_trace_layers", false},
			{"spec", "off"}, {"spec_draft_max", p.draft}, {"mtp_p_min", p.mtpLeast}, {"ngram_min_match", p.ngramMatch},
		}...) + csvColumns + "\n"
}

func (t *turn) writeRow(s bigmoe.Step, overhead time.Duration) {
	if t.csvFile == nil {
		return
	}
	available := float64(unmeasured)
	if bytes, err := machine.Available(); err == nil {
		available = float64(bytes) / mib
	}
	wait := decimals(3, waiting(s)/millisecond)
	cells := map[string]any{
		"step": t.tokens(), "steps": t.asked, "turn": t.number, "wall_ms": decimals(3, float64(s.Wall)/millisecond),
		"io_ms": wait, "stall_ms": wait, "compute_ms": decimals(3, computing(s)/millisecond), "cpu_ms": decimals(3, figure(s.CPU, millisecond)),
		"read_bytes": decimals(0, t.readMiB(s)*mib), "cache_hit_pct": decimals(2, t.hitPercent()), "cache_budget_mib": decimals(1, t.budgetMiB()),
		"majflt": decimals(0, figure(s.MajorFaults, 1)), "majflt_mib": decimals(2, figure(s.MajorFaults, mib/float64(os.Getpagesize()))),
		"rss_mib": decimals(1, figure(s.RSS, mib)), "swap_mib": decimals(1, figure(s.Swapped, mib)), "mem_available_mib": decimals(1, available),
		"loop_overhead_ms": decimals(3, float64(overhead)/millisecond), "mtp_batch": 1,
		"mgmt_ms": 0, "mtp_draft_ms": 0, "drain_ms": 0, "adopt_ms": 0, "ra_issue_ms": 0, "ra_wd_ms": 0, // phases that BigMoe does not have
	}
	var row []string
	for column := range strings.SplitSeq(csvColumns, ",") {
		cell, measured := cells[column]
		if !measured {
			cell = unmeasured
		}
		row = append(row, fmt.Sprint(cell))
	}
	fmt.Fprintln(t.csvFile, strings.Join(row, ","))
}

func (t *turn) writeSummary() {
	if t.csvFile == nil {
		return
	}
	s := t.totals()
	fmt.Fprint(t.csvFile, pairs("# summary", []field{
		{"tokens", t.tokens()}, {"s/tok", decimals(3, s.wallEach)}, {"tok/s", decimals(3, s.rate)}, {"read_MiB", decimals(1, s.read)},
		{"io_s", decimals(2, s.wait)}, {"compute_s/tok", decimals(3, s.computeEach)}, {"io_s/tok", decimals(3, s.waitEach)},
		{"cache_hit_pct", decimals(1, t.hitPercent())}, {"n_prompt", t.stats.Prefill.Tokens}, {"load_s", decimals(3, s.load)},
		{"prefill_s", decimals(3, s.prefill)}, {"prefill_tps", decimals(2, s.prefillRate)}, {"stall_s/tok", decimals(3, s.waitEach)}, {"mgmt_s/tok", 0},
		{"cache_resident_MiB", decimals(1, t.residentMiB())}, {"cache_budget_MiB", decimals(1, t.budgetMiB())}, {"cache_resizes", t.resizes},
		{"spec_read_MiB", decimals(1, s.guessed)}, {"spec_experts", decimals(0, s.guessedExperts)}, {"spec_useful", decimals(0, s.usefulExperts)},
		{"majflt/tok", decimals(2, s.faultsEach)}, {"cpu_s/tok", decimals(4, s.cpuEach)},
		{"token_demand_MiB", decimals(1, s.tokenDemand)}, {"layer_demand_MiB", decimals(1, t.layerDemandMiB())},
		{"experts_routed", t.routed}, {"experts_dropped", t.dropped}, {"loop_overhead_s/tok", decimals(4, s.overheadEach)},
		{"mtp_drafted", 0}, {"mtp_accepted", 0}, {"mtp_decodes", 0}, {"mtp_draft_s/tok", 0}, {"drafted_steps", 0},
		{"ra_committed", 0}, {"ra_passthrough", 0}, {"ra_agree_pct", unmeasured}, {"ra_gemv_ms/tok", 0}, {"ra_issue_ms/tok", 0}, {"ra_wd_ms/tok", 0},
		{"drain_s/tok", 0}, {"adopt_s/tok", 0}, {"evictions", unmeasured}, {"rereads", unmeasured},
	}...))
}
