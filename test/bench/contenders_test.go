package bench

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
)

// running is an exporter, with its relay if it has one.
type running struct {
	*exporterproc.Exporter
	relay *exporterproc.Exporter
}

func (p running) stop() {
	if p.Kill(); p.relay != nil {
		p.relay.Kill()
	}
}

// contender is a program that publishes the object.
type contender struct {
	name  string
	start func(n *testNode) running
	// needsTouch tells that it hears of a pod only through the notification file.
	needsTouch bool
}

// contenders returns EXPORTER first, and then the peers that NFD and UPSTREAM name.
func (r *rig) contenders() []contender {
	all := []contender{{name: "Ours", start: func(n *testNode) running { return r.startExporter(n, r.identity) }}}
	if binary := os.Getenv("NFD"); binary != "" {
		all = append(all, contender{name: "nfd-topology-updater", start: func(n *testNode) running { return r.startNFD(binary, n) }})
	}
	if binary := os.Getenv("UPSTREAM"); binary != "" {
		all = append(all, contender{name: "Upstream's", needsTouch: true, start: func(n *testNode) running {
			return running{Exporter: r.launch(binary, r.upstreamFlags(n, r.identity), nil)}
		}})
	}
	return all
}

// upstreamFlags polls as upstream's deployer sets it, which is also our default.
func (r *rig) upstreamFlags(n *testNode, api *rest.Config) []string {
	return append(n.ExporterFlags(r.kubeconfig(n, api)), "--sleep-interval=10s", "--podreadiness=false")
}

func (r *rig) kubeconfig(n *testNode, api *rest.Config) string {
	path := filepath.Join(n.Dir, "kubeconfig")
	r.must(controlplane.WriteKubeconfig(path, api))
	return path
}

// startExporter starts what the chart installs by default. Without RELAY it passes only upstream's flags. Later flags win.
func (r *rig) startExporter(n *testNode, api *rest.Config, flags ...string) (p running) {
	args := r.upstreamFlags(n, api)
	if relay := os.Getenv("RELAY"); relay != "" {
		out, kubelet := filepath.Join(n.Dir, "relay"), n.Kubelet
		p.relay = r.launch(relay, []string{
			"--out=" + out, "--kubelet-dir=" + kubelet.Dir, "--device-plugins-dir=" + filepath.Join(kubelet.Dir, "device-plugins"), "--config-file=" + kubelet.ConfigFile,
		}, nil)
		r.must(wait.PollUntilContextCancel(r.ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) { return volume.Relay(out).Check() == nil, nil }))
		// The chart mounts only the socket's directory, so the daemon hears nothing from the kubelet's own.
		mount := filepath.Join(n.Dir, "host-podresources")
		r.link(filepath.Dir(kubelet.Socket), mount)
		args = append(args, "--podresources-socket=unix://"+filepath.Join(mount, filepath.Base(kubelet.Socket)))
		args = append(args, "--relay-dir="+out, "--health-address=127.0.0.1:0", "--metrics-mode=http", "--metrics-ip=127.0.0.1", "--metrics-port=0")
	}
	p.Exporter = r.launch(r.binary, append(args, flags...), nil)
	return p
}

// startNFD needs a build that looks for the host's directories under /proc/self/cwd/host-, since no flag moves its sysfs.
func (r *rig) startNFD(binary string, n *testNode) running {
	r.link(n.Kubelet.Sysfs, filepath.Join(n.Dir, "host-sys"))
	zones, err := filepath.Glob(filepath.Join(n.Kubelet.Sysfs, "devices/system/node/node*"))
	r.must(err)
	for _, zone := range zones {
		r.link(zone, filepath.Join(n.Kubelet.Sysfs, "bus/node/devices", filepath.Base(zone)))
	}
	return running{Exporter: r.launch("env", []string{
		"-C", n.Dir, binary, "-kubeconfig=" + r.kubeconfig(n, r.identity), "-sleep-interval=10s", "-podresources-socket=" + n.Kubelet.Socket,
		"-kubelet-config-uri=file://" + n.Kubelet.ConfigFile, "-kubelet-state-dir=" + n.Kubelet.Dir,
		// It would listen on every address. It runs on without a port that it cannot have.
		"-port=-1",
	}, []string{"NODE_NAME=" + n.Name, "KUBERNETES_NAMESPACE=exporter"})}
}

func (r *rig) link(target, path string) {
	r.must(os.MkdirAll(filepath.Dir(path), 0o755))
	if err := os.Symlink(target, path); !os.IsExist(err) {
		r.must(err)
	}
}

func (r *rig) launch(binary string, args, env []string) *exporterproc.Exporter {
	process, err := exporterproc.Start(r.ctx, binary, args, append(os.Environ(), env...))
	r.must(err)
	r.lastLaunched = process
	r.Cleanup(func() {
		// The last program to be started may know why.
		if process.Kill(); r.Failed() && r.lastLaunched == process {
			log := process.Log.String()
			progress("the end of the log of %s %s:\n%s", binary, args, log[max(0, len(log)-2000):])
		}
	})
	return process
}
