package machine

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"
)

var thermal struct {
	sync.Mutex
	sensors []string
	read    time.Time
	latest  int64
}

// Temperature returns the processor's hottest thermal zone in thousandths of a degree Celsius, or
// Unmeasured. Sensors are slow to read, so it may be a second old.
func Temperature() int64 {
	thermal.Lock()
	defer thermal.Unlock()
	if time.Since(thermal.read) > time.Second {
		if thermal.read.IsZero() {
			thermal.sensors = host.processorSensors()
		}
		thermal.read, thermal.latest = time.Now(), host.hottest(thermal.sensors)
	}
	return thermal.latest
}

// A phone has dozens of zones, and some hold a current, a charge or a threshold.
var processorZone = regexp.MustCompile(`cpu|x86_pkg_temp|^soc.thermal|^(big|mid|little)`)

func (p procfs) processorSensors() (files []string) {
	kinds, _ := fs.Glob(p, "sys/class/thermal/thermal_zone*/type")
	for _, file := range kinds {
		if kind := strings.ToLower(p.text(file)); processorZone.MatchString(kind) && !strings.Contains(kind, "trip") {
			files = append(files, path.Join(path.Dir(file), "temp"))
		}
	}
	return files
}

func (p procfs) hottest(sensors []string) int64 {
	hottest := int64(Unmeasured)
	for _, file := range sensors {
		if n := p.number(file); n >= 1000 && n < 150_000 { // a sensor that is off gives nonsense
			hottest = max(hottest, n)
		}
	}
	return hottest
}
