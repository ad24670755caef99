package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// threads counts the threads worth computing on, and says why. ggml's threads meet at a barrier
// after each step, so a second thread on a core, a slow core or a throttled one holds up the rest.
func (p procfs) threads(cpus []int) (int, string) {
	cores := p.physical(cpus)
	reason := count(len(cores), "physical core")
	if online := len(parseCPUList(p.text("sys/devices/system/cpu/online"))); len(cpus) < online {
		reason += fmt.Sprintf(" in an affinity mask of %d of %d CPUs", len(cpus), online)
	} else if len(cores) < len(cpus) {
		reason += fmt.Sprintf(" with %d hardware threads", len(cpus))
	}
	n := p.countFast(cores)
	if n < len(cores) {
		reason = fmt.Sprintf("the %d fast of %s", n, reason)
	}
	for _, group := range p.cgroups("cpu") {
		// Rounded down, as threads that outrun the quota are all stopped until its next period.
		if quota := p.cpuQuota(group); quota > 0 && max(int(quota), 1) < n {
			n, reason = max(int(quota), 1), fmt.Sprintf("cgroup %s has a CPU quota of %.4g", group.name, quota)
		}
	}
	return n, reason
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func cpuFile(cpu int, name string) string {
	return fmt.Sprintf("sys/devices/system/cpu/cpu%d/%s", cpu, name)
}

// physical keeps one of cpus for each core.
func (p procfs) physical(cpus []int) []int {
	var cores []int
	seen := map[string]bool{}
	for _, cpu := range cpus {
		if siblings := cmp.Or(p.text(cpuFile(cpu, "topology/thread_siblings_list")), strconv.Itoa(cpu)); !seen[siblings] {
			seen[siblings] = true
			cores = append(cores, cpu)
		}
	}
	return cores
}

// countFast counts the cores that are not little ones.
func (p procfs) countFast(cores []int) int {
	// Intel's hybrid processors name their efficiency cores, whose frequency is no guide.
	if atoms := parseCPUList(p.text("sys/devices/cpu_atom/cpus")); atoms != nil {
		big := slices.DeleteFunc(slices.Clone(cores), func(cpu int) bool { return slices.Contains(atoms, cpu) })
		return cmp.Or(len(big), len(cores))
	}
	// A little core has at most about half the capacity of a big one. Frequencies lie closer, but
	// not as close as those of favoured cores, which lead their own kind by up to a tenth.
	for _, measure := range []struct {
		file       string
		leastShare float64
	}{{"cpu_capacity", 0.55}, {"cpufreq/cpuinfo_max_freq", 0.78}} {
		var speeds []float64
		for _, cpu := range cores {
			speeds = append(speeds, float64(p.number(cpuFile(cpu, measure.file))))
		}
		slices.SortFunc(speeds, func(a, b float64) int { return cmp.Compare(b, a) })
		if speeds[len(speeds)-1] <= 0 || speeds[0] == speeds[len(speeds)-1] {
			continue
		}
		// Compare with a core below the prime ones, which are at most a quarter of all. Should that
		// be a little core, as with 2 big and 6 little, compare with the last that is not.
		reference := len(speeds) / 4
		for reference > 1 && speeds[reference] == speeds[len(speeds)-1] {
			reference--
		}
		slow := slices.IndexFunc(speeds, func(speed float64) bool { return speed < speeds[reference]*measure.leastShare })
		if slow < 0 {
			return len(cores)
		}
		return slow
	}
	return len(cores)
}

// maxCPUs is the most that Linux can be built for.
const maxCPUs = 8192

// parseCPUList reads a list such as "0-3,8". It returns nil for anything else.
func parseCPUList(list string) []int {
	var cpus []int
	for span := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, last := parseNumber(from), parseNumber(cmp.Or(to, from))
		if first < 0 || last < first || last >= maxCPUs || len(cpus) >= maxCPUs {
			return nil
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, int(cpu))
		}
	}
	return cpus
}
