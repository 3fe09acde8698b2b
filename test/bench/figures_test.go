package bench

import (
	"fmt"
	"slices"
)

// measure is one row of figures, of which lower is better. A target of zero is none.
type measure struct {
	name, unit string
	target     float64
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

// table gives the median and the worst seed. The first contender's median must meet the target.
func (f *figures) table() *table {
	results := &table{slices.Concat([]string{"Measure: median (worst)"}, f.contenders, []string{"Target", ""})}
	for _, m := range f.measures {
		row, judged := []string{m.name}, []string{"", ""}
		for i, contender := range f.contenders {
			values := slices.Sorted(slices.Values(f.values[m][contender]))
			if len(values) == 0 {
				row = append(row, "")
				continue
			}
			median := values[len(values)/2]
			row = append(row, fmt.Sprintf("%.2f%s (%.2f)", median, m.unit, slices.Max(values)))
			if i == 0 && m.target > 0 {
				judged = []string{fmt.Sprintf("%g%s", m.target, m.unit), verdict(median <= m.target)}
			}
		}
		results.add(append(row, judged...)...)
	}
	return results
}
