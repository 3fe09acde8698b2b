// Package cpulist reads and writes the kernel's list format, such as "0-3,8".
package cpulist

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"
)

// MaxID is the highest id that a list may name. The kernel's own limit is 8,191.
const MaxID = 65535

// Parse returns the ids of a list in ascending order.
// Unlike cpuset.Parse, it checks a range's size before it expands the range.
func Parse(list string) ([]int, error) {
	if list == "" {
		return nil, nil
	}
	var ids []int
	for item := range strings.SplitSeq(list, ",") {
		first, last, err := parseRange(item)
		if err != nil {
			return nil, err
		}
		if len(ids)+last-first > MaxID {
			return nil, fmt.Errorf("CPU list names more than the limit of %d ids", MaxID+1)
		}
		for id := first; id <= last; id++ {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

func parseRange(item string) (first, last int, err error) {
	from, to, isRange := strings.Cut(item, "-")
	if !isRange {
		to = from
	}
	low, lowErr := strconv.ParseUint(from, 10, 64)
	high, highErr := strconv.ParseUint(to, 10, 64)
	switch {
	case max(low, high) > MaxID:
		return 0, 0, fmt.Errorf("CPU list item %.40q is past the limit of id %d", item, MaxID)
	case lowErr != nil || highErr != nil || low > high:
		return 0, 0, fmt.Errorf("CPU list item %.40q is neither an id nor an ascending range", item)
	}
	return int(low), int(high), nil
}

// Format writes ids as a list.
func Format(ids []int) string {
	return cpuset.New(ids...).String()
}
