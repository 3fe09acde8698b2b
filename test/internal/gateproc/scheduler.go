package gateproc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/repo"
)

// SchedulerName is that of the chart's scheduler.
const SchedulerName = "topology-gate"

// PlainConfig is the configuration of the default scheduler.
const PlainConfig = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

// SchedulerConfig returns the chart's configuration of the scheduler, for this gate.
func (g *Gate) SchedulerConfig(ctx context.Context) (string, error) {
	config, err := repo.Run(ctx, "cat", "deploy/chart/files/scheduler.yaml")
	return strings.Replace(config, "127.0.0.1:8888", g.ExtenderAddress, 1), err
}

// SchedulerBinary returns the kube-scheduler beside the API server, or "" if that came without one.
// KUBE_SCHEDULER names another.
func SchedulerBinary(plane *controlplane.ControlPlane) string {
	path, _ := exec.LookPath(cmp.Or(os.Getenv("KUBE_SCHEDULER"), filepath.Join(plane.BinDir, "kube-scheduler")))
	return path
}

// StartScheduler runs a scheduler as an administrator, with a limit of so many requests a second.
func StartScheduler(ctx context.Context, plane *controlplane.ControlPlane, binary, config string, qps int) (*exporterproc.Exporter, error) {
	file, err := os.CreateTemp(plane.Dir, "scheduler-*.yaml")
	if err != nil {
		return nil, err
	}
	if !strings.Contains(config, "leaderElection") {
		config += "\nleaderElection: {leaderElect: false}"
	}
	_, err = fmt.Fprintf(file, "%s\nclientConnection: {kubeconfig: %q, qps: %d, burst: %d}\n", config, plane.Kubeconfig, qps, 2*qps)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return exporterproc.Start(ctx, binary, []string{"--config=" + file.Name(), "--secure-port=0"}, nil)
}
