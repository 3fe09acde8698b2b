package units

import (
	"fmt"
	"strings"
)

// MostNamed is how many of a list are named to people.
const MostNamed = 5

// Abridge names the first few, and counts the rest.
func Abridge[T any](all []T) string {
	var names []string
	for _, name := range all[:min(len(all), MostNamed)] {
		names = append(names, fmt.Sprint(name))
	}
	if len(all) <= MostNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(all)-MostNamed)
}
