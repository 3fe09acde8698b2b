package kubeletconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
)

// ErrRelayBehind means that the relay has not yet looked at the kubelet that runs now.
var ErrRelayBehind = errors.New("the relay has not seen the running kubelet yet")

// ReadRelayed merges the files and flags that a relay has put in dir. started is the start of the running kubelet,
// or zero if that is not known. With an error, Modified is still set as far as it is known.
func ReadRelayed(dir string, started time.Time) (found Found, err error) {
	kubelet, err := volume.ReadKubelet(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !started.IsZero() && !kubelet.Started.Equal(started) {
		return found, ErrRelayBehind
	} else if err != nil {
		return found, err
	}
	flagsKnown := kubelet.FlagsProblem == ""
	if !flagsKnown {
		found.Unconfirmed = &Unconfirmed{
			Reason: "the kubelet's flags, which override its files, are not known: " + kubelet.FlagsProblem,
			Remedy: "Set the chart value kubelet.configz.enabled, so that the kubelet itself is asked.",
		}
	}
	var files []volume.File
	for _, source := range []struct {
		volume.Config
		flag, chartValue string
	}{{kubelet.Main, volume.ConfigFlag, "kubelet.configFile"}, {kubelet.DropIns, volume.ConfigDirFlag, "kubelet.configDir"}} {
		used := lastValue(kubelet.Flags, source.flag)
		if flagsKnown && used == "" {
			// The kubelet does not read these files, whatever they say.
			continue
		}
		files, found.Modified = append(files, source.Files...), later(found.Modified, source.Modified)
		// The two paths may still lead to one file, so what the relay has is used.
		if flagsKnown && filepath.Clean(used) != filepath.Clean(source.Path) {
			found.Unconfirmed = &Unconfirmed{
				Reason: fmt.Sprintf("the kubelet runs with --%s=%s, which the relay does not read", source.flag, used),
				Remedy: fmt.Sprintf("Set the chart value %s to %s.", source.chartValue, used),
			}
		}
		switch isMissing := flagsKnown && source.flag == volume.ConfigFlag && len(source.Files) == 0; {
		case source.Problem != "":
			return found, errors.New(source.Problem)
		case isMissing && found.Unconfirmed != nil:
			return found, found.Unconfirmed
		case isMissing:
			return found, fmt.Errorf("%s: %w", used, fs.ErrNotExist)
		}
	}
	if len(files) == 0 && found.Unconfirmed != nil {
		// Flags and defaults alone would be a guess.
		return found, fmt.Errorf("no configuration file was found, and %w", found.Unconfirmed)
	}
	found.Policy, err = mergeAll(files, kubelet.Flags)
	return found, err
}
