package startup

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"
)

// rule tells which values of a key the kubelet is sure to take.
type rule struct {
	allows func(json.RawMessage) bool
	wants  string
}

func ruleFor[T any](wants string, allows func(T) bool) rule {
	return rule{func(raw json.RawMessage) bool {
		var value T
		return json.Unmarshal(raw, &value) == nil && allows(value)
	}, wants}
}

func between(least, most int32) rule {
	wants := "a whole number from " + strconv.Itoa(int(least)) + " to " + strconv.Itoa(int(most))
	return ruleFor(wants, func(n int32) bool { return least <= n && n <= most })
}

var (
	count    = between(0, math.MaxInt32)
	duration = ruleFor("a duration such as 10s", func(text string) bool {
		length, err := time.ParseDuration(text)
		return err == nil && length >= 0
	})
	size = ruleFor("a quantity in quotes, such as \"10Mi\"", func(text string) bool {
		_, err := parseQuantity(text)
		return err == nil
	})
)

const imageGCHighKey, imageGCLowKey = "imageGCHighThresholdPercent", "imageGCLowThresholdPercent"

// routineKeys are often changed, and have no bearing on admission. A valid value is all that the kubelet asks of them.
var routineKeys = map[string]rule{
	"clusterDNS":                       ruleFor("a list of addresses", func([]string) bool { return true }),
	"clusterDomain":                    ruleFor("a string", func(string) bool { return true }),
	"containerLogMaxFiles":             between(2, math.MaxInt32),
	"containerLogMaxSize":              size,
	"cpuManagerReconcilePeriod":        duration,
	"eventBurst":                       count,
	"eventRecordQPS":                   count,
	"evictionPressureTransitionPeriod": duration,
	"fileCheckFrequency":               duration,
	"httpCheckFrequency":               duration,
	imageGCHighKey:                     between(0, 100),
	imageGCLowKey:                      between(0, 100),
	"kubeAPIBurst":                     count,
	"kubeAPIQPS":                       count,
	"nodeStatusMaxImages":              between(-1, math.MaxInt32),
	"nodeStatusReportFrequency":        duration,
	"nodeStatusUpdateFrequency":        duration,
	"registryBurst":                    count,
	"registryPullQPS":                  count,
	"volumeStatsAggPeriod":             duration,
}

func (c *check) checkRoutineKeys() {
	for _, key := range slices.Sorted(maps.Keys(routineKeys)) {
		if value, isSet := c.next.keys[key]; isSet && !routineKeys[key].allows(value) {
			c.refuse("%s is %.80s, and must be %s", key, encode(value), routineKeys[key].wants)
		}
	}
	// An absent or invalid value leaves the kubelet's default here.
	high, low := 85, 80
	_ = json.Unmarshal(c.next.keys[imageGCHighKey], &high)
	_ = json.Unmarshal(c.next.keys[imageGCLowKey], &low)
	if low >= high {
		c.refuse("%s is %d, and must be below %s, which is %d", imageGCLowKey, low, imageGCHighKey, high)
	}
}
