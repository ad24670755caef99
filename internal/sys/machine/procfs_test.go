package machine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	v2Mount  = "30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	v1Mounts = "31 25 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n" +
		"32 25 0:28 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n" +
		"33 25 0:29 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n" +
		"34 25 0:30 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
	v1Groups    = "5:cpuset:/other\n4:memory:/a/b\n3:cpu,cpuacct:/a/b\n0::/elsewhere\n"
	v1Unlimited = "9223372036854771712"
)

// files describes a made-up tree. Names without a known top folder are below sys/fs/cgroup.
type files map[string]any

// machine has 16 GiB, of which 12 are available.
func (f files) machine() procfs {
	tree := fstest.MapFS{"proc/meminfo": {Data: []byte(
		"MemTotal:       16777216 kB\nMemFree:         1024 kB\nMemAvailable:   12582912 kB\nSwapTotal:       1048576 kB\n")}}
	for name, content := range f {
		if !strings.HasPrefix(name, "proc/") && !strings.HasPrefix(name, "sys/") {
			name = "sys/fs/cgroup/" + name
		}
		tree[name] = &fstest.MapFile{Data: fmt.Appendln(nil, content)}
	}
	return procfs{tree}
}

func (f files) in(mounts, groups string) files {
	f["proc/self/mountinfo"], f["proc/self/cgroup"] = mounts, groups
	return f
}

func (f files) v2() files { return f.in(v2Mount, "0::/a/b") }
func (f files) v1() files { return f.in(v1Mounts, v1Groups) }

func TestPlainMachine(t *testing.T) {
	got, err := files{"proc/cpuinfo": "processor\t: 0\nmodel\t\t: 2\nmodel name\t: Chip: 9000"}.machine().facts([]int{0})
	want := Facts{16 * gib, 12 * gib, "available memory", gib, 1, "1 physical core", "Chip: 9000", false}
	if err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if _, err := (procfs{fstest.MapFS{}}).facts([]int{0}); err == nil {
		t.Error("no error without /proc")
	}
}

func TestAvailableMemory(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		want  int64
		bound string
	}{
		"v2 without limits":       {files{"a/b/memory.max": "max", "a/b/memory.high": "max", "a/b/memory.current": gib}.v2(), 12 * gib, "available memory"},
		"v2 limit above the RAM":  {files{"a/b/memory.max": 64 * gib}.v2(), 12 * gib, "available memory"},
		"v2 limit":                {files{"a/b/memory.max": 4 * gib, "a/b/memory.current": gib}.v2(), 3 * gib, "cgroup /a/b memory.max"},
		"v2 high":                 {files{"a/b/memory.max": 4 * gib, "a/b/memory.high": 2 * gib}.v2(), 2 * gib, "cgroup /a/b memory.high"},
		"v2 already over high":    {files{"a/b/memory.high": gib, "a/b/memory.current": 2 * gib}.v2(), 0, "cgroup /a/b memory.high"},
		"v2 limit on an ancestor": {files{"a/b/memory.max": "max", "a/memory.max": 2 * gib}.v2(), 2 * gib, "cgroup /a memory.max"},
		"v2 larger ancestor that siblings have filled": {
			files{"a/b/memory.max": 4 * gib, "a/memory.max": 8 * gib, "a/memory.current": 7 * gib}.v2(), gib, "cgroup /a memory.max"},
		"v2 page cache is room and tmpfs is not": {files{
			"a/b/memory.max": 6 * gib, "a/b/memory.current": 6 * gib,
			"a/b/memory.stat": fmt.Sprintf("anon %d\nfile %d\nshmem %d\ninactive_file %d\nactive_file %d", gib, 5*gib, gib, gib, 3*gib),
		}.v2(), 4 * gib, "cgroup /a/b memory.max"},
		"v2 namespace": {files{"memory.max": 512 * mib}.in(v2Mount, "0::/"), 512 * mib, "cgroup / memory.max"},
		"v2 process outside the namespace": {
			files{"memory.max": 512 * mib}.in(v2Mount, "0::/../x"), 12 * gib, "available memory"},
		"v2 odd names": {files{"sys/my groups/a:b c/memory.max": gib}.in(`1 0 0:1 / /sys/my\040groups rw - cgroup2 none rw`, "0::/a:b c"),
			gib, "cgroup /a:b c memory.max"},
		"v1 without limits": {files{"memory/a/b/memory.limit_in_bytes": v1Unlimited}.v1(), 12 * gib, "available memory"},
		"v1 page cache, children's too": {files{
			"memory/a/b/memory.limit_in_bytes": 4 * gib, "memory/a/b/memory.usage_in_bytes": 4 * gib,
			"memory/a/b/memory.stat": fmt.Sprintf("active_file 0\nhierarchical_memory_limit %d\ntotal_inactive_file %d\ntotal_active_file %d", 4*gib, 2*gib, gib),
		}.v1(), 3 * gib, "cgroup /a/b memory.limit_in_bytes"},
		"v1 limit on an ancestor": {files{
			"memory/a/b/memory.limit_in_bytes": v1Unlimited, "memory/a/memory.limit_in_bytes": 3 * gib, "memory/a/memory.usage_in_bytes": gib,
		}.v1(), 2 * gib, "cgroup /a memory.limit_in_bytes"},
		"v1 container, its group mounted as the top": {files{"memory/memory.limit_in_bytes": gib}.in(
			"1 0 0:1 /docker/f00 /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory", "4:memory:/docker/f00"), gib, "cgroup /docker/f00 memory.limit_in_bytes"},
		"v1 container with a hidden ancestor": {files{"memory/memory.limit_in_bytes": v1Unlimited, "memory/memory.stat": fmt.Sprintf("hierarchical_memory_limit %d", gib)}.in(
			"1 0 0:1 /pod/f00 /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory", "4:memory:/pod/f00"), gib, "cgroup /pod/f00 hierarchical_memory_limit"},
		"mount of a group with a similar name": {files{"memory.max": gib}.in(
			"1 0 0:1 /a /sys/fs/cgroup rw - cgroup2 none rw", "0::/ab"), 12 * gib, "available memory"},
		"hybrid with memory on v2": {files{"unified/u/memory.max": gib}.in(v1Mounts, "3:cpu,cpuacct:/\n0::/u"), gib, "cgroup /u memory.max"},
	} {
		got, err := c.files.machine().facts([]int{0})
		if err != nil || got.AvailableMemory != c.want || got.MemoryBound != c.bound {
			t.Errorf("%s: %d MiB by %q, %v; want %d MiB by %q", name, got.AvailableMemory/mib, got.MemoryBound, err, c.want/mib, c.bound)
		}
		watched := new(groupWatch).limiting(c.files.machine(), time.Now())
		if got, _ := c.files.machine().memory(watched); got.AvailableMemory != c.want || c.bound == systemBound && len(watched) > 0 {
			t.Errorf("%s: watching %v gives %d MiB", name, watched, got.AvailableMemory/mib)
		}
	}
}

func TestALimitSetLaterIsWatched(t *testing.T) {
	const limit = 14 * gib // more than is available now, but other programs may end
	for name, c := range map[string]struct{ before, after files }{
		"v1":         {files{"memory/a/b/memory.limit_in_bytes": v1Unlimited}.v1(), files{"memory/a/b/memory.limit_in_bytes": limit}.v1()},
		"v2":         {files{"a/b/memory.max": "max"}.v2(), files{"a/b/memory.max": limit}.v2()},
		"v2 lowered": {files{"a/b/memory.max": 64 * gib}.v2(), files{"a/b/memory.max": limit}.v2()},
	} {
		var watch groupWatch
		start := time.Now()
		counts := []int{
			len(watch.limiting(c.before.machine(), start)),
			len(watch.limiting(c.after.machine(), start.Add(listEvery/2))),
			len(watch.limiting(c.after.machine(), start.Add(listEvery))),
		}
		if !slices.Equal(counts, []int{0, 0, 1}) {
			t.Errorf("%s: watched %v groups", name, counts)
		}
	}
}

// each gives the CPUs a value of file, from pairs of how many and the value.
func (f files) each(file string, pairs ...int) files {
	cpu := 0
	for pair := range slices.Chunk(pairs, 2) {
		for range pair[0] {
			f[cpuFile(cpu, file)] = pair[1]
			cpu++
		}
	}
	return f
}

func (f files) capacity(pairs ...int) files { return f.each("cpu_capacity", pairs...) }
func (f files) mhz(pairs ...int) files      { return f.each("cpufreq/cpuinfo_max_freq", pairs...) }

// smt pairs the first CPUs into so many cores.
func (f files) smt(cores int) files {
	for cpu := range 2 * cores {
		f[cpuFile(cpu, "topology/thread_siblings_list")] = fmt.Sprintf("%d-%d", cpu&^1, cpu|1)
	}
	return f
}

func TestThreads(t *testing.T) {
	intel := func() files {
		return files{"sys/devices/cpu_atom/cpus": "12-19"}.smt(6).mhz(12, 4700, 8, 3900)
	}
	for name, c := range map[string]struct {
		files   files
		allowed string
		want    int
		reason  string
	}{
		"no topology":                      {files{}, "0-3", 4, "4 physical cores"},
		"SMT":                              {files{}.smt(8), "0-15", 8, "8 physical cores with 16 hardware threads"},
		"affinity to siblings":             {files{"sys/devices/system/cpu/online": "0-15"}.smt(8), "0-2", 2, "2 physical cores in an affinity mask of 3 of 16 CPUs"},
		"favoured cores":                   {files{}.mhz(2, 5300, 8, 4900), "0-9", 10, "10 physical cores"},
		"favoured cores by capacity":       {files{}.capacity(2, 1024, 6, 940), "0-7", 8, "8 physical cores"},
		"Intel hybrid":                     {intel(), "0-19", 6, "the 6 fast of 14 physical cores with 20 hardware threads"},
		"affinity to efficiency cores":     {intel(), "12-15", 4, "4 physical cores"},
		"4 little, 4 big":                  {files{}.capacity(4, 414, 4, 1024).mhz(4, 1800, 4, 2256), "0-7", 4, "the 4 fast of 8"},
		"4 little, 3 big, 1 prime":         {files{}.capacity(4, 261, 3, 871, 1, 1024), "0-7", 4, "the 4 fast of 8"},
		"a prime core far ahead":           {files{}.capacity(4, 160, 3, 498, 1, 1024), "0-7", 4, "the 4 fast of 8"},
		"4 little, 2 middle, 2 prime":      {files{}.capacity(4, 160, 2, 498, 2, 1024), "0-7", 4, "the 4 fast of 8"},
		"6 little, 2 big":                  {files{}.capacity(6, 380, 2, 1024), "0-7", 2, "the 2 fast of 8"},
		"6 big, 2 prime":                   {files{}.capacity(6, 765, 2, 1024), "0-7", 8, "8 physical cores"},
		"one big core in the mask":         {files{}.capacity(4, 400, 4, 1024), "0-4", 5, "5 physical cores"},
		"affinity to little cores":         {files{}.capacity(4, 400, 4, 1024), "0-3", 4, "4 physical cores"},
		"frequencies, with a prime core":   {files{}.mhz(4, 1800, 3, 2420, 1, 3200), "0-7", 4, "the 4 fast of 8"},
		"equal capacity, unequal clusters": {files{}.capacity(8, 1024).mhz(4, 1400, 4, 2200), "0-7", 4, "the 4 fast of 8"},
		"v2 quota":                         {files{"a/b/cpu.max": "250000 100000"}.v2(), "0-7", 2, "cgroup /a/b has a CPU quota of 2.5"},
		"v2 quota on an ancestor":          {files{"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}.v2(), "0-7", 1, "cgroup /a has a CPU quota of 0.5"},
		"quota above the cores":            {files{"a/b/cpu.max": "600000 100000"}.v2().smt(4), "0-7", 4, "4 physical cores"},
		"v1 quota":                         {files{"cpu,cpuacct/a/cpu.cfs_quota_us": 150000, "cpu,cpuacct/a/cpu.cfs_period_us": 50000}.v1(), "0-7", 3, "cgroup /a has"},
		"v1 without a quota":               {files{"cpu,cpuacct/a/cpu.cfs_quota_us": -1, "cpu,cpuacct/a/cpu.cfs_period_us": 50000}.v1(), "0-7", 8, "8 physical cores"},
	} {
		got, reason := c.files.machine().threads(parseCPUList(c.allowed))
		if got != c.want || !strings.HasPrefix(reason, c.reason) {
			t.Errorf("%s: %d, %q; want %d, %q", name, got, reason, c.want, c.reason)
		}
	}
}

func FuzzFacts(f *testing.F) {
	f.Add(v2Mount, "0::/a/b", "1024", "active_file 7", "50 100", "0-1,3")
	f.Add(v1Mounts, v1Groups, v1Unlimited, "hierarchical_memory_limit 5", "max 100", "2")
	f.Add("", "", v1Unlimited, "", "", "")
	f.Fuzz(func(t *testing.T, mounts, groups, number, stat, quota, list string) {
		got, err := files{
			"a/memory.max": number, "a/b/memory.high": 4096, "a/b/memory.current": number, "a/b/memory.stat": stat, "a/cpu.max": quota,
			"memory/a/memory.limit_in_bytes": number, "memory/a/memory.stat": stat,
			"sys/devices/cpu_atom/cpus": list, cpuFile(0, "cpu_capacity"): number, cpuFile(1, "cpu_capacity"): 1024,
		}.in(mounts, groups).machine().facts([]int{0, 1})
		if err != nil || got.AvailableMemory < 0 || got.AvailableMemory > 12*gib || got.Threads < 1 || got.Threads > 2 {
			t.Errorf("%+v, %v", got, err)
		}
	})
}
