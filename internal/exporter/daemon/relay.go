package daemon

import (
	"context"
	"fmt"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

// watchRelay wakes the loop when the relay stops or resumes its work. No file event would: its copies just stay as
// they are, like those of a quiet node.
func watchRelay(ctx context.Context, check func() error, trigger *notification.Trigger) {
	last := fmt.Sprint(nil)
	for ticks := time.Tick(volume.HeartbeatInterval); ; {
		if answer := fmt.Sprint(check()); answer != last {
			last = answer
			trigger.Fire(notification.Kubelet)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}
