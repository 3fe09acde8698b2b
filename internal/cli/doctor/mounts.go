package doctor

import (
	"os"
	"path/filepath"
	"strings"
)

// mountSource tells whether something is mounted exactly at path, and its path within its own file system.
func mountSource(path string) (source string, isMounted bool) {
	// Without procfs, or without the path, no such mount can be told.
	table, _ := os.ReadFile("/proc/self/mountinfo")
	path, _ = filepath.Abs(path)
	path, _ = filepath.EvalSymlinks(path)
	return findMount(string(table), path)
}

// findMount searches a mountinfo table, whose fourth and fifth fields are the source and the mount point.
func findMount(table, path string) (source string, isMounted bool) {
	escaped := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(path)
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > 4 && fields[4] == escaped {
			source, isMounted = fields[3], true
		}
	}
	return source, isMounted
}
