//go:build linux

package relay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// statDirs returns those of the kubelet's directories that are there.
func (r *relay) statDirs() map[string]fs.FileInfo {
	dirs := map[string]fs.FileInfo{}
	for _, dir := range []string{r.KubeletDir, r.DevicePluginsDir} {
		info, err := os.Stat(r.node.mounted(dir))
		if err == nil && info.Sys().(*syscall.Stat_t).Nlink > 0 {
			dirs[dir] = info
		}
	}
	return dirs
}

// checkDirs fails if the relay can no longer get to a directory of the kubelet. A container's mounts and the rules of
// Landlock both stay with the directory that was there at the start, so only a restart finds its successor.
func (r *relay) checkDirs() error {
	now := r.statDirs()
	if _, wasThere := r.dirs[r.KubeletDir]; wasThere && now[r.KubeletDir] == nil {
		return fmt.Errorf("%s has been removed, so the relay must start again", r.KubeletDir)
	}
	for dir, info := range now {
		if first, wasThere := r.dirs[dir]; wasThere && os.SameFile(first, info) {
			continue
		}
		opened, err := os.Open(r.node.mounted(dir))
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%s has been replaced, so the relay must start again", dir)
		}
		if err == nil {
			opened.Close()
		}
	}
	return nil
}
