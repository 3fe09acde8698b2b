package kubeletconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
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
	found, err = mergeRelayed(kubelet)
	if kubelet.AtStart != nil {
		kubelet.ConfigFiles = *kubelet.AtStart
		// If those files give no valid policy, preflight still wants to know what they said.
		atStart, _ := mergeRelayed(kubelet)
		found.AtStart = atStart.Config
	}
	return found, err
}

func mergeRelayed(kubelet volume.Kubelet) (found Found, err error) {
	main, mainErr := found.choose(kubelet, kubelet.Main, volume.ConfigFlag, "kubelet.configFile")
	dropIns, dropInsErr := found.choose(kubelet, kubelet.DropIns, volume.ConfigDirFlag, "kubelet.configDir")
	files := slices.Concat(main.Files, dropIns.Files)
	found.Modified = later(main.Modified, dropIns.Modified)
	found.Config = asWritten(main, dropIns)
	found.Config.Flags = flagsAsKeys(kubelet.Flags)
	found.Config.KnowsFlags = kubelet.FlagsProblem == ""
	if !found.Config.KnowsFlags {
		found.Unconfirmed = &Unconfirmed{
			Reason: "the kubelet's flags, which override its files, are not known: " + kubelet.FlagsProblem,
			Remedy: "Set the chart value kubelet.configz.enabled, so that the kubelet itself is asked.",
		}
	} else if found.Unconfirmed != nil {
		found.Config.Unread = found.Unconfirmed.Reason
	}
	err = cmp.Or(mainErr, dropInsErr)
	if err == nil && len(files) == 0 && found.Unconfirmed != nil {
		// Flags and defaults alone would be a guess.
		err = fmt.Errorf("no configuration file was found, and %w", found.Unconfirmed)
	}
	if err != nil {
		found.Config.Unread = err.Error()
		return found, err
	}
	found.Policy, err = mergeAll(files, kubelet.Flags)
	return found, err
}

// choose returns the files that the relay has copied for --config or --config-dir, or none if the kubelet runs without
// that flag. It sets Unconfirmed if the flag names another path than the relay reads.
func (f *Found) choose(kubelet volume.Kubelet, copied volume.Config, flag, chartValue string) (volume.Config, error) {
	knowsFlags, used := kubelet.FlagsProblem == "", lastValue(kubelet.Flags, flag)
	if knowsFlags && used == "" {
		return volume.Config{}, nil
	}
	// The two paths may still lead to one file, so what the relay has is used.
	if knowsFlags && filepath.Clean(used) != filepath.Clean(copied.Path) {
		f.Unconfirmed = &Unconfirmed{
			Reason: fmt.Sprintf("the kubelet runs with --%s=%s, which the relay does not read", flag, used),
			Remedy: fmt.Sprintf("Set the chart value %s to %s.", chartValue, used),
		}
	}
	switch isMissing := knowsFlags && flag == volume.ConfigFlag && len(copied.Files) == 0; {
	case copied.Problem != "":
		return copied, errors.New(copied.Problem)
	case isMissing && f.Unconfirmed != nil:
		return copied, f.Unconfirmed
	case isMissing:
		return copied, fmt.Errorf("%s: %w", used, fs.ErrNotExist)
	}
	return copied, nil
}
