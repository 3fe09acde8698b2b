package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// measure is one row of figures, of which lower is better. A target of zero is none.
type measure struct {
	name, unit string
	target     float64
}

// shareOfPeers bounds a row by the best of the peers in the same run. Other rows with a peer must be ahead of it.
var shareOfPeers = map[measure]float64{
	// Seeds differ by more than this, so it counts as level.
	loneLatency: 1.05,
	// These say nothing about who is better.
	floorTime: 0,
	callRate:  0,
}

// figures holds a value for each seed, by measure and contender.
type figures struct {
	measures   []measure
	contenders []string
	values     map[measure]map[string][]float64
}

func (f *figures) add(m measure, contender string, value float64) {
	if f.values[m] == nil {
		if f.values == nil {
			f.values = map[measure]map[string][]float64{}
		}
		f.measures, f.values[m] = append(f.measures, m), map[string][]float64{}
	}
	if !slices.Contains(f.contenders, contender) {
		f.contenders = append(f.contenders, contender)
	}
	f.values[m][contender] = append(f.values[m][contender], value)
	progress("%s: %s: %.2f%s", contender, m.name, value, m.unit)
}

// table gives the median and the worst seed. The first contender's median must meet the target, and beat the peers'.
func (f *figures) table() *table {
	results := &table{slices.Concat([]string{"Measure: median (worst)"}, f.contenders, []string{"Target", ""})}
	for _, m := range f.measures {
		row := []string{m.name}
		var medians []float64
		for _, contender := range f.contenders {
			values := slices.Sorted(slices.Values(f.values[m][contender]))
			if len(values) == 0 {
				row = append(row, "")
				continue
			}
			medians = append(medians, values[len(values)/2])
			row = append(row, fmt.Sprintf("%.2f%s (%.2f)", values[len(values)/2], m.unit, slices.Max(values)))
		}
		if target := m.targetBeside(medians[1:]); target > 0 {
			row = append(row, fmt.Sprintf("%.3g%s", target, m.unit), verdict(medians[0] <= target))
		} else {
			row = append(row, "", "")
		}
		results.add(row...)
	}
	return results
}

// targetBeside returns the stricter of the measure's own target and the one that the peers set, or zero.
func (m measure) targetBeside(peers []float64) float64 {
	share, isSet := shareOfPeers[m]
	if !isSet {
		share = 1
	}
	if len(peers) == 0 || share == 0 {
		return m.target
	}
	return min(share*slices.Min(peers), cmp.Or(m.target, math.Inf(1)))
}
