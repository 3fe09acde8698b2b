package nodecheck

import (
	"path/filepath"
	"strings"

	"github.com/prometheus/procfs"
)

// mountSource tells whether path is a mount point and, if so, which path of the mounted file system is there.
func mountSource(path string) (source string, isMounted bool) {
	// The errors are ignored: without procfs, or if the path does not exist, no mount is found.
	mounts, _ := procfs.GetMounts()
	path, _ = filepath.Abs(path)
	path, _ = filepath.EvalSymlinks(path)
	return findMount(mounts, path)
}

// findMount returns the last mount at path, which hides any earlier one.
func findMount(mounts []*procfs.MountInfo, path string) (source string, isMounted bool) {
	// The library leaves the kernel's escapes in place.
	escaped := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(path)
	for _, mount := range mounts {
		if mount.MountPoint == escaped {
			source, isMounted = mount.Root, true
		}
	}
	return source, isMounted
}
