package machine

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// procfs is a Linux root folder, with its proc and sys.
type procfs struct{ fs.FS }

var host = procfs{os.DirFS("/")}

// facts reads the machine for a process that may run on the given CPUs.
func (p procfs) facts(cpus []int) (Facts, error) {
	f, err := p.memory(p.cgroups("memory"))
	f.CPU = p.cpuName()
	f.Threads, f.ThreadsReason = p.threads(cpus)
	return f, err
}

func (p procfs) memory(groups []cgroup) (Facts, error) {
	meminfo := p.read("proc/meminfo")
	f := Facts{
		TotalMemory:     kibibytes(field(meminfo, "MemTotal:")),
		AvailableMemory: kibibytes(field(meminfo, "MemAvailable:")),
		MemoryBound:     systemBound,
		Swap:            kibibytes(field(meminfo, "SwapTotal:")),
	}
	if f.TotalMemory == Unmeasured || f.AvailableMemory == Unmeasured {
		return Facts{}, errors.New("/proc/meminfo does not give MemTotal and MemAvailable: is /proc mounted?")
	}
	for _, group := range groups {
		if room, file := p.headroom(group); file != "" && room < f.AvailableMemory {
			f.AvailableMemory, f.MemoryBound = room, "cgroup "+group.name+" "+file
		}
	}
	return f, nil
}

func (p procfs) cpuName() string {
	values := map[string]string{}
	for line := range strings.Lines(p.text("proc/cpuinfo")) {
		key, value, _ := strings.Cut(line, ":")
		values[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return cmp.Or(values["model name"], values["Hardware"], values["Model"])
}

// read returns a file's content. Most files here are optional, so an unreadable one is empty.
func (p procfs) read(name string) []byte {
	data, _ := fs.ReadFile(p, name)
	return data
}

func (p procfs) text(name string) string { return string(bytes.TrimSpace(p.read(name))) }

// number returns Unmeasured for a file that is missing or holds a word, such as "max".
func (p procfs) number(name string) int64 { return parseNumber(p.text(name)) }

func parseNumber(s string) int64 {
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil || n < 0 {
		return Unmeasured
	}
	return n
}

// field returns the number after key in lines of "key number [unit]", or Unmeasured.
func field(data []byte, key string) int64 {
	for line := range bytes.Lines(data) {
		if rest, ok := bytes.CutPrefix(line, []byte(key)); ok && len(rest) > 0 && (rest[0] == ' ' || rest[0] == '\t') {
			digits, _, _ := bytes.Cut(bytes.TrimSpace(rest), []byte(" "))
			return parseNumber(string(digits))
		}
	}
	return Unmeasured
}

func kibibytes(n int64) int64 { return max(n<<10, Unmeasured) }
