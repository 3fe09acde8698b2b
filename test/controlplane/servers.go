package controlplane

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/process"
)

const (
	servingCertFile = "apiserver.crt"
	servingKeyFile  = "apiserver.key"
	pollInterval    = 50 * time.Millisecond
)

func (c *ControlPlane) startEtcd(ctx context.Context, peerURL string) (err error) {
	c.etcd, err = c.launch(ctx, "etcd", []string{
		"--data-dir=" + filepath.Join(c.Dir, "etcd"),
		"--listen-client-urls=" + c.etcdURL,
		"--advertise-client-urls=" + c.etcdURL,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=default=" + peerURL,
	}, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(c.etcdURL, "http://"))
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return err
}

// StartAPIServer brings the API server back after KillAPIServer, on the same address and data.
func (c *ControlPlane) StartAPIServer(ctx context.Context) error {
	host, port, err := net.SplitHostPort(c.Address)
	if err != nil {
		return err
	}
	flags := withOverrides([]string{
		"--etcd-servers=" + c.etcdURL,
		"--bind-address=" + host,
		"--secure-port=" + port,
		// The reconciler refuses a loopback address, and only clients in pods need it.
		"--advertise-address=" + host,
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=" + filepath.Join(c.Dir, servingCertFile),
		"--tls-private-key-file=" + filepath.Join(c.Dir, servingKeyFile),
		"--client-ca-file=" + c.CAFile,
		"--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.ServiceAccountKeyFile,
		"--service-account-signing-key-file=" + c.ServiceAccountKeyFile,
		"--allow-privileged=true",
		// No Service has endpoints here, so a webhook that names one fails at once, and no cluster IP is dialled.
		"--enable-aggregator-routing=true",
	}, c.options.APIServerFlags)
	c.apiServer, err = c.launch(ctx, "kube-apiserver", flags, func(ctx context.Context) error {
		return c.core.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
	return err
}

// KillAPIServer ends the API server as a crash would.
func (c *ControlPlane) KillAPIServer() {
	if c.apiServer != nil {
		c.apiServer.Kill()
	}
}

// launch starts a server and waits until the probe passes.
func (c *ControlPlane) launch(ctx context.Context, name string, flags []string, probe func(context.Context) error) (*process.Process, error) {
	log, err := os.Create(filepath.Join(c.Dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(context.WithoutCancel(ctx), filepath.Join(c.BinDir, name), flags...)
	cmd.Stdout, cmd.Stderr = log, log
	server, err := process.Start(cmd)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		select {
		case <-server.Exited():
			return false, fmt.Errorf("it ended with %s", cmd.ProcessState)
		default:
			return probe(ctx) == nil, nil
		}
	})
	if err != nil {
		server.Kill()
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("start %s: %w\n%s", name, err, output[max(0, len(output)-4096):])
	}
	return server, nil
}

func withOverrides(defaults, overrides []string) []string {
	for _, override := range overrides {
		name, _, _ := strings.Cut(override, "=")
		defaults = slices.DeleteFunc(defaults, func(flag string) bool { return strings.HasPrefix(flag, name+"=") })
	}
	return append(defaults, overrides...)
}

// freeAddresses holds all its ports open together, so that they differ.
func freeAddresses(ctx context.Context, count int) ([]string, error) {
	addresses := make([]string, count)
	for i := range addresses {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
		defer listener.Close()
		addresses[i] = listener.Addr().String()
	}
	return addresses, nil
}
