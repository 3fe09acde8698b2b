package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	// A file with more unknown keys than this is probably meant for another program.
	maxWarnings  = 50
	maxKeyLength = 80
)

func (l *loader) warnOfKey(file, key string, valid []string) {
	if len(l.Warnings) < maxWarnings {
		key = key[:min(len(key), maxKeyLength)]
		l.Warnings = append(l.Warnings,
			fmt.Sprintf("%s: the unknown key %s is ignored; the nearest valid one is %s", file, key, nearest(key, valid)))
	}
}

// nearest returns the valid key that is most like key. It also compares their last parts alone, so that it finds a key
// that is in the wrong section.
func nearest(key string, valid []string) string {
	lastPart := func(key string) string { return key[strings.LastIndex(key, ".")+1:] }
	distance := func(a, b string) int { return levenshtein.ComputeDistance(strings.ToLower(a), strings.ToLower(b)) }
	score := func(candidate string) int {
		return min(distance(key, candidate), distance(lastPart(key), lastPart(candidate))+1)
	}
	return slices.MinFunc(valid, func(a, b string) int { return cmp.Compare(score(a), score(b)) })
}
