package machine

import (
	"fmt"
	"testing"
)

func TestTemperatureIsTheProcessors(t *testing.T) {
	for want, zones := range map[int64]map[string]int{
		Unmeasured: {"battery": 31000, "cpu-0": -273000},
		48200:      {"cpu-1-0-usr": 48200, "cpuss-0": 45100, "cpu-hw-trip-0": 95000, "pm8150b-ibat-lvl0": 99000, "soc": 60000},
		61000:      {"BIG": 61000, "LITTLE": 52000, "MID": 1 << 30},
	} {
		tree := files{}
		for kind, value := range zones {
			zone := fmt.Sprint("sys/class/thermal/thermal_zone", len(tree))
			tree[zone+"/type"], tree[zone+"/temp"] = kind, value
		}
		if p := tree.machine(); p.hottest(p.processorSensors()) != want {
			t.Errorf("%v gave %d", zones, p.hottest(p.processorSensors()))
		}
	}
}
