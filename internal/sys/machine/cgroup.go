package machine

import (
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// A cgroup is this process's control group or an ancestor of it.
type cgroup struct {
	name string // as /proc/self/cgroup spells it
	dir  string
	v1   bool
}

// mountEscapes undoes mountinfo's quoting.
var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// cgroups lists the visible groups that may limit this process by controller, innermost first.
// A hybrid system lists both versions, of which only one has the controller's files.
func (p procfs) cgroups(controller string) []cgroup {
	var groups []cgroup
	mounts := p.text("proc/self/mountinfo")
	for line := range strings.Lines(p.text("proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(parts) < 3 || parts[1] != "" && !hasOption(parts[1], controller) {
			continue
		}
		v1 := parts[1] != ""
		for mount := range strings.Lines(mounts) {
			before, after, _ := strings.Cut(mount, " - ")
			place, kind := strings.Fields(before), strings.Fields(after)
			if len(place) < 5 || len(kind) < 2 {
				continue
			}
			if v1 && kind[0] == "cgroup" && hasOption(kind[len(kind)-1], controller) || !v1 && kind[0] == "cgroup2" {
				groups = append(groups, ancestry(parts[2], mountEscapes.Replace(place[3]), mountEscapes.Replace(place[4]), v1)...)
			}
		}
	}
	return groups
}

func hasOption(list, option string) bool { return slices.Contains(strings.Split(list, ","), option) }

// ancestry lists the group called name and its ancestors up to root, which is mounted at point.
func ancestry(name, root, point string, v1 bool) []cgroup {
	below, inside := strings.CutPrefix(name+"/", strings.TrimSuffix(root, "/")+"/")
	if !inside || strings.HasPrefix(below, "../") {
		return nil // the mount shows another part of the tree
	}
	var groups []cgroup
	for below = path.Clean("/" + below); ; below = path.Dir(below) {
		groups = append(groups, cgroup{path.Join(root, below), path.Join(".", point, below), v1})
		if below == "/" {
			return groups
		}
	}
}

// headroom returns how much more the group can take, and the file that says so, or "" if it has no
// limit. The page cache counts as room, as the kernel gives it up first. The file lists of
// memory.stat measure it, not "file" or "cache": those include tmpfs, which cannot be dropped.
func (p procfs) headroom(g cgroup) (room int64, file string) {
	stat := p.read(g.dir + "/memory.stat")
	limit := int64(Unmeasured)
	tighten := func(n int64, name string) {
		if n != Unmeasured && (file == "" || n < limit) {
			limit, file = n, name
		}
	}
	usage, prefix := "memory.current", ""
	if g.v1 {
		usage, prefix = "memory.usage_in_bytes", "total_"
		tighten(p.number(g.dir+"/memory.limit_in_bytes"), "memory.limit_in_bytes")
		// This is the only trace of a limit on an ancestor that a container cannot see.
		tighten(field(stat, "hierarchical_memory_limit"), "hierarchical_memory_limit")
	} else {
		tighten(p.number(g.dir+"/memory.max"), "memory.max")
		tighten(p.number(g.dir+"/memory.high"), "memory.high")
	}
	cache := max(field(stat, prefix+"active_file"), 0) + max(field(stat, prefix+"inactive_file"), 0)
	held := max(p.number(g.dir+"/"+usage)-cache, 0)
	return max(limit-held, 0), file
}

// A groupWatch remembers which groups can run short before the machine does, as reading one is slow.
type groupWatch struct {
	mu     sync.Mutex
	groups []cgroup
	listed time.Time
}

// listEvery is how soon a limit is noticed that was set on a running container.
const listEvery = time.Second

func (w *groupWatch) limiting(p procfs, now time.Time) []cgroup {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.Sub(w.listed) >= listEvery {
		whole, _ := p.memory(nil)
		w.listed, w.groups = now, slices.DeleteFunc(p.cgroups("memory"), func(g cgroup) bool {
			room, file := p.headroom(g)
			return file == "" || room >= whole.TotalMemory // version 1 gives a group without a limit a huge one
		})
	}
	return w.groups
}

// cpuQuota returns how many CPUs' worth of time the group may use, or 0 for any amount.
func (p procfs) cpuQuota(g cgroup) float64 {
	quota, period, _ := strings.Cut(p.text(g.dir+"/cpu.max"), " ")
	if g.v1 {
		quota, period = p.text(g.dir+"/cpu.cfs_quota_us"), p.text(g.dir+"/cpu.cfs_period_us")
	}
	if q, t := parseNumber(quota), parseNumber(period); q > 0 && t > 0 {
		return float64(q) / float64(t)
	}
	return 0
}
