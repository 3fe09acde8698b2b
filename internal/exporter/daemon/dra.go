package daemon

import (
	"context"
	"slices"
	"sync"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// watchDRADevices returns a function that tells what the node's DRA drivers offer. Only the metrics need to know, so
// the devices are listed at a scrape, and only if a ResourceSlice has changed since the last list.
func (d *daemon) watchDRADevices(ctx context.Context) func() []node.DRADevice {
	if !d.DRADevices || d.api == nil || d.OneShot {
		return func() []node.DRADevice { return nil }
	}
	versions, watchWarnings, listWarnings := d.api.SliceVersions(d.NodeName), d.warnings(), d.warnings()
	d.spawn(func(ctx context.Context) {
		versions.Run(ctx, func() { watchWarnings.SetError("the devices of DRA drivers cannot be followed", versions.State().Err) })
	})
	var mutex sync.Mutex
	var listed []kube.SliceVersion
	var devices []node.DRADevice
	return func() []node.DRADevice {
		mutex.Lock()
		defer mutex.Unlock()
		if state := versions.State(); state.Status == kube.Current && !slices.Equal(state.Items, listed) {
			offered, err := d.api.DRADevices(ctx, d.NodeName)
			listWarnings.SetError("the devices of DRA drivers are out of date", err)
			if err == nil {
				listed, devices = state.Items, offered
			}
		}
		return devices
	}
}
