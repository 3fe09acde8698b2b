// Package combinations enumerates the ways to choose some items from a list.
package combinations

// Each calls visit with every choice of size items, in the order of the list, until visit returns false.
// The slice that visit gets is valid only during that call.
func Each(items []int, size int, visit func([]int) bool) {
	each(items, size, nil, visit)
}

func each(items []int, size int, chosen []int, visit func([]int) bool) bool {
	if size == 0 {
		return visit(chosen)
	}
	for i := 0; i+size <= len(items); i++ {
		if !each(items[i+1:], size-1, append(chosen, items[i]), visit) {
			return false
		}
	}
	return true
}
