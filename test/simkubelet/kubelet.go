// Package simkubelet is a simulated kubelet: the podresources API on a real socket, state files, a configuration
// file and a sysfs tree. What a real kubelet does over time, it does in steps that the caller runs.
package simkubelet

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
)

// Options describes a node. The zero value is SmallMachine with both managers on, under single-numa-node.
type Options struct {
	Machine Machine
	Config  Config
	// LegacyList keeps finished pods in List until they are removed, as kubelets before 1.34 do.
	LegacyList bool
	// NoRateLimit lifts the kubelet's limit of 100 calls a second with a burst of 10.
	NoRateLimit bool
	// NoSocket makes Start do nothing, for a test on a fake clock. That takes the answers from Replies.
	NoSocket bool
}

// Kubelet is safe for concurrent use.
type Kubelet struct {
	// Dir stands for /var/lib/kubelet, and Sysfs for /sys.
	Dir, Sysfs         string
	Socket, ConfigFile string

	machine    Machine
	legacyList bool
	noSocket   bool
	limiter    *rate.Limiter

	mu        sync.Mutex
	server    *grpc.Server
	config    Config
	pods      []*admittedPod
	plugins   map[corev1.ResourceName][]Device
	warmth    Stage
	changedAt time.Time
	canned    *Replies
	faults    Faults
	calls     Calls
}

// New writes a node's files under root, which must be short enough to hold a socket. Start begins to serve.
func New(root string, options Options) (*Kubelet, error) {
	if options.Machine == nil {
		options.Machine = SmallMachine()
	}
	dir := filepath.Join(root, "kubelet")
	k := &Kubelet{
		Dir:        dir,
		Sysfs:      filepath.Join(root, "sys"),
		Socket:     filepath.Join(dir, "pod-resources", "kubelet.sock"),
		ConfigFile: filepath.Join(dir, "config.yaml"),
		machine:    options.Machine,
		legacyList: options.LegacyList,
		noSocket:   options.NoSocket,
		limiter:    rate.NewLimiter(100, 10),
		plugins:    map[corev1.ResourceName][]Device{},
		warmth:     DevicesBack,
	}
	if options.NoRateLimit {
		k.limiter.SetLimit(rate.Inf)
	}
	for _, sub := range []string{"pod-resources", "device-plugins", "pods"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o750); err != nil {
			return nil, err
		}
	}
	return k, errors.Join(k.machine.WriteSysfs(k.Sysfs), k.Configure(options.Config), k.writeState(cpuState, memoryState))
}

// Backdate makes the kubelet look as if it had started an hour ago. Its configuration then looks edited since.
func (k *Kubelet) Backdate() error {
	hourAgo := time.Now().Add(-time.Hour)
	return os.Chtimes(k.Socket, hourAgo, hourAgo)
}

// ChangedAt returns when the replies last changed.
func (k *Kubelet) ChangedAt() time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.changedAt
}

// change applies something that the replies show.
func (k *Kubelet) change(apply func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	apply()
	k.changedAt = time.Now()
}
