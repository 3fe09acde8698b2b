package daemon

import (
	"context"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
)

// watchDRADevices returns a function that tells what the node's DRA drivers offer. Only the metrics need to know,
// so a change does not wake the loop.
func (d *daemon) watchDRADevices() func() []node.DRADevice {
	if !d.DRADevices || d.api == nil || d.OneShot {
		return func() []node.DRADevice { return nil }
	}
	slices, warnings := d.api.Slices(d.NodeName), d.warnings()
	d.spawn(func(ctx context.Context) {
		slices.Run(ctx, func() { warnings.SetError("the devices of DRA drivers cannot be followed", slices.State().Err) })
	})
	return func() []node.DRADevice { return kube.DRADevices(slices.State().Items) }
}
