package source

import (
	"cmp"
	"encoding/json"
	"maps"
	"strconv"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// writtenConfig follows the kubelet's files as they are written, and whether they have been edited since its start.
type writtenConfig struct {
	config *node.KubeletConfig
	edit   *node.ConfigEdit
	// atStart is what the files said before any edit, for the kubelet that started at kubeletStarted. It may be nil.
	atStart        *node.KubeletConfig
	kubeletStarted time.Time
}

// update takes the files as they are now. knowsPolicy tells that the running kubelet's policy is known from an earlier time.
func (w *writtenConfig) update(found kubeletconfig.Found, started time.Time, knowsPolicy bool) {
	if !started.Equal(w.kubeletStarted) {
		*w = writtenConfig{kubeletStarted: started}
	}
	w.config = found.Config
	w.edit = nil
	if found.AtStart != nil || !started.IsZero() && found.Modified.After(started) {
		w.edit = &node.ConfigEdit{Before: cmp.Or(found.AtStart, w.atStart), PolicyIsUnconfirmed: !knowsPolicy}
	} else if found.Config.Unread == "" {
		w.atStart = found.Config
	}
}

// withSettings adds the operator's own settings to the files that were found. Like the kubelet's flags, which they
// stand in for, they override those files. The result always has a Config.
func (s PolicySources) withSettings(found kubeletconfig.Found, err error) kubeletconfig.Found {
	if found.Config == nil {
		found.Config = &node.KubeletConfig{Unread: err.Error()}
	}
	settings := map[string]json.RawMessage{}
	for key, value := range map[string]string{"topologyManagerPolicy": string(s.Topology), "topologyManagerScope": string(s.Scope)} {
		if value != "" {
			settings[key] = json.RawMessage(strconv.Quote(value))
		}
	}
	withFlags := func(config *node.KubeletConfig) *node.KubeletConfig {
		if config == nil || len(settings) == 0 {
			return config
		}
		changed := *config
		changed.Flags = map[string]json.RawMessage{}
		maps.Copy(changed.Flags, config.Flags)
		maps.Copy(changed.Flags, settings)
		return &changed
	}
	found.Config = withFlags(found.Config)
	found.AtStart = withFlags(found.AtStart)
	return found
}
