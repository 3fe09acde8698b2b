package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	// A file with more unknown keys than this is some other program's.
	maxWarnings  = 50
	maxKeyLength = 80
)

func (l *loader) warnOfKey(file, key string, valid []string) {
	if len(l.Warnings) < maxWarnings {
		key = key[:min(len(key), maxKeyLength)]
		l.Warnings = append(l.Warnings, fmt.Sprintf("%s: the unknown key %s is ignored; the nearest valid one is %s", file, key, nearest(key, valid)))
	}
}

// nearest looks at a key's last part first, so that it also finds a key that stands in the wrong section.
func nearest(key string, valid []string) string {
	lastPart := func(key string) string { return key[strings.LastIndex(key, ".")+1:] }
	score := func(candidate string) int {
		return min(editDistance(key, candidate), editDistance(lastPart(key), lastPart(candidate))+1)
	}
	return slices.MinFunc(valid, func(a, b string) int { return cmp.Compare(score(a), score(b)) })
}

// editDistance is Levenshtein's, without regard to letter case.
func editDistance(a, b string) int {
	a = strings.ToLower(a)
	b = strings.ToLower(b)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replaced := diagonal
			if a[i] != b[j] {
				replaced++
			}
			diagonal = row[j+1]
			row[j+1] = min(replaced, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
