// Package kubeletconfig reads the kubelet's configuration: from its files, from the relay's copies of them, or from
// /configz. Each way gives a Found, which is the place to start.
package kubeletconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
)

// Files names the kubelet's configuration on disk.
type Files struct {
	// Main is the file of the kubelet's --config, or a saved /configz reply. A directory counts as DropIns.
	Main string
	// MainOptional lets the drop-ins stand alone, as on k3s.
	MainOptional bool
	// DropIns is the kubelet's --config-dir. If empty, it is Main + ".d" where that exists.
	DropIns string
}

// Found is the configuration that the kubelet would have if it started now.
type Found struct {
	Policy node.Policy
	// Config has the files and flags as they are written. It is set even if no valid policy comes of them.
	Config *node.KubeletConfig
	// AtStart is the same as of the kubelet's start. It is set only by a relay that has seen the files change since.
	AtStart *node.KubeletConfig
	// Modified is the latest change to the files that it comes from.
	Modified time.Time
	// Unconfirmed is set where the kubelet may have other sources than those that were read.
	Unconfirmed *Unconfirmed
}

// Unconfirmed is a reason why the kubelet may run with another policy than the one that is published.
type Unconfirmed struct{ Reason, Remedy string }

func (d *Unconfirmed) Error() string { return d.Reason }

// Read merges the files as the kubelet does. With an error, Modified is still set as far as it is known.
func (f Files) Read() (Found, error) {
	main, dropIns, err := f.readAll()
	found := Found{Modified: later(main.Modified, dropIns.Modified), Config: asWritten(main, dropIns)}
	if err != nil {
		found.Config.Unread = err.Error()
		return found, err
	}
	found.Policy, err = mergeAll(append(main.Files, dropIns.Files...), nil)
	return found, err
}

func (f Files) readAll() (main, dropIns volume.Config, err error) {
	reader := volume.ConfigReader{ReadFile: smallfile.Read}
	mainPath, dir := f.locate()
	if mainPath != "" {
		main, err = reader.Main(mainPath)
	}
	standAlone := errors.Is(err, fs.ErrNotExist) && (f.MainOptional || f.DropIns == "")
	if dir == "" || err != nil && !standAlone {
		return main, dropIns, err
	}
	dropIns, err = reader.DropIns(dir)
	if err == nil && len(main.Files)+len(dropIns.Files) == 0 {
		err = fmt.Errorf("drop-in directory %s has no *.conf file: %w", dir, fs.ErrNotExist)
	}
	return main, dropIns, err
}

// locate returns the main file and the drop-in directory. One of them may be empty.
func (f Files) locate() (main, dir string) {
	if f.DropIns != "" {
		return f.Main, f.DropIns
	}
	if info, err := os.Stat(f.Main); err == nil && info.IsDir() {
		return "", f.Main
	}
	if _, err := os.Stat(f.Main + ".d"); err == nil {
		return f.Main, f.Main + ".d"
	}
	return f.Main, ""
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// mergeAll returns the policy of the files, with the flags over them.
func mergeAll(files []volume.File, flags []volume.Flag) (node.Policy, error) {
	policy, err := merge(files)
	if err != nil {
		return node.Policy{}, err
	}
	return complete(withFlags(policy, flags))
}
