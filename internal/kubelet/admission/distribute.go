package admission

import (
	"math"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/combinations"
)

// distribution is an even split of one request, under distribute-cpus-across-numa.
type distribution struct {
	*search
	// zones has the zones with free CPUs, in the CPU manager's order, and free counts those CPUs.
	zones []int
	free  node.PerZone
	// count is the number of CPUs to place. step is the unit that is never split: one CPU, or a core under
	// full-pcpus-only.
	count, step int64

	// best is the split so far that leaves the zones with the most equal numbers of free CPUs. imbalance is the standard
	// deviation of those numbers.
	best      split
	imbalance float64
}

// split gives each of some zones the same share, and the rest step by step to the zones in extra.
type split struct {
	zones, extra []int
	share        int64
}

// distribute spreads CPUs evenly over as few zones as can take them. Where none can, it packs them.
func (a *attempt) distribute(candidates []int, count int, chosen node.ZoneSet) []int {
	d := distribution{search: a.search, free: a.NewPerZone(), count: int64(count), step: a.cpuStep, imbalance: math.Inf(1)}
	a.sortFullestFirst(candidates, a.zoneOrder)
	for _, i := range candidates {
		zone := int(a.CPUs[i].Zone)
		if d.free[zone] == 0 {
			d.zones = append(d.zones, zone)
		}
		d.free[zone]++
	}
	steps := divideUp(d.count, d.step)
	stepsPerZone := divideUp(divideUp(int64(len(a.CPUs)), d.step), int64(a.cpusPerZone.Zones().Count()))
	fewest := int(divideUp(steps, stepsPerZone))
	most := min(int(steps), len(d.zones))
	if fewest < chosen.Count() && chosen.Count() <= most && a.has(distributesOverChosen) {
		fewest = chosen.Count()
	}
	for size := fewest; size <= most && d.best.zones == nil && d.count%d.step == 0; size++ {
		combinations.Each(d.zones, size, d.try)
	}
	if d.best.zones == nil {
		return a.pack(candidates, count)
	}
	var taken []int
	takeFrom := func(zone int, count int64) {
		onZone := slices.DeleteFunc(slices.Clone(candidates), func(i int) bool {
			return int(a.CPUs[i].Zone) != zone || slices.Contains(taken, i)
		})
		taken = append(taken, a.pack(onZone, int(count))...)
	}
	for _, zone := range d.best.zones {
		takeFrom(zone, d.best.share)
	}
	for _, zone := range d.best.extra {
		takeFrom(zone, d.step)
	}
	return taken
}

// try rates each way to split the request over some zones. It returns whether a better one may follow.
func (d *distribution) try(zones []int) bool {
	share := d.count / int64(len(zones)) / d.step * d.step
	left := slices.Clone(d.free)
	var roomy []int
	for _, zone := range zones {
		left[zone] -= share
		if left[zone] < 0 {
			return d.spend(len(zones))
		}
		if left[zone] >= d.step {
			roomy = append(roomy, zone)
		}
	}
	rest := d.count - share*int64(len(zones))
	if rest == 0 {
		d.rate(split{zones: zones, share: share}, left)
	}
	for size := len(roomy); rest > 0 && size > 0; size-- {
		combinations.Each(roomy, size, func(givers []int) bool {
			after := slices.Clone(left)
			if extra := d.deal(rest, givers, after); extra != nil {
				d.rate(split{zones, extra, share}, after)
			}
			return d.spend(len(d.zones))
		})
	}
	return d.spend(len(d.zones)) && d.imbalance > 0
}

// deal takes the rest from some zones in turn, and returns the zone of each step. It returns nil if they have too little.
func (d *distribution) deal(rest int64, givers []int, left node.PerZone) (extra []int) {
	for rest > 0 {
		before := rest
		for _, zone := range givers {
			if rest > 0 && left[zone] >= d.step {
				left[zone] -= d.step
				rest -= d.step
				extra = append(extra, zone)
			}
		}
		if rest == before {
			return nil
		}
	}
	return extra
}

// rate keeps a split if it beats the best so far. The kubelet compares to three decimals.
func (d *distribution) rate(s split, left node.PerZone) {
	rounded := func(x float64) float64 { return math.Round(x*1000) / 1000 }
	zones := float64(len(d.zones))
	mean := rounded(float64(left.Sum(node.ZonesOf(d.zones...))) / zones)
	var squares float64
	for _, zone := range d.zones {
		deviation := float64(left[zone]) - mean
		squares += deviation * deviation
	}
	if imbalance := rounded(math.Sqrt(squares / zones)); imbalance < d.imbalance {
		d.imbalance = imbalance
		d.best = split{slices.Clone(s.zones), s.extra, s.share}
	}
}

func divideUp(amount, size int64) int64 { return (amount + size - 1) / max(1, size) }
