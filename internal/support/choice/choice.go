// Package choice parses a value that must be one of a few.
package choice

import (
	"fmt"
	"strings"
)

// Set stores the valid value that text spells, in any letter case. Its error names the valid values.
func Set[T ~string](target *T, text string, valid ...T) error {
	names := make([]string, len(valid))
	for i, value := range valid {
		if strings.EqualFold(strings.TrimSpace(text), string(value)) {
			*target = value
			return nil
		}
		names[i] = string(value)
	}
	return fmt.Errorf("%.80q is not one of %s", text, strings.Join(names, ", "))
}
