package daemon

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

// watchFiles starts to watch the notification file and the kubelet's directory. It returns once the first attempt has
// worked or failed, so that no touch after the first write is missed.
func (d *daemon) watchFiles() {
	attempted, warnings := make(chan struct{}), d.warnings()
	signal := sync.OnceFunc(func() { close(attempted) })
	report := func(err error) {
		warnings.SetError("some file events are not heard, and wait for the poll", err)
		signal()
	}
	paths := notification.Paths{
		NotifyFile: d.NotifyFile,
		KubeletDirs: []string{
			d.KubeletDir,
			filepath.Join(d.KubeletDir, filepath.Dir(string(node.DeviceFile))),
			filepath.Join(d.KubeletDir, "pods"),
			filepath.Dir(d.Socket),
		},
		Armed: report,
	}
	d.spawn(func(ctx context.Context) {
		// The host's limit on inotify instances is shared with everything that root runs.
		for outage := new(backoff.Outage); ; {
			if err := d.trigger.WatchPaths(ctx, paths); err != nil {
				report(err)
			}
			if !backoff.Sleep(ctx, outage.Fail()) {
				return
			}
		}
	})
	<-attempted
}
