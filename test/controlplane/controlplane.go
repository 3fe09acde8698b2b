// Package controlplane runs a real etcd and kube-apiserver on loopback, with RBAC and the NodeResourceTopology CRD.
// No controller runs beside them: nothing collects garbage, schedules a pod or finishes a graceful delete.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/pki"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/process"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/repo"
)

// startTimeout covers a first download of the binaries.
const startTimeout = 10 * time.Minute

// Options adjusts a control plane. The zero value suits most tests.
type Options struct {
	// ExtraIPs go into the API server's certificate, beside loopback.
	ExtraIPs []net.IP
	// APIServerFlags, each as --name=value, replace the default flags of the same name.
	APIServerFlags []string
	// WithoutCRD leaves the NodeResourceTopology CRD to the caller.
	WithoutCRD bool
}

// ControlPlane is a running etcd and API server. Its Client acts as an administrator.
type ControlPlane struct {
	*Client

	// Dir holds the keys, the data and the logs, until Stop.
	Dir string
	// BinDir holds etcd, kube-apiserver and kubectl.
	BinDir string
	// Address is the API server's host:port.
	Address string
	// CA signs the API server's certificate and those of its clients.
	CA                    *pki.Authority
	CAFile, CAKeyFile     string
	ServiceAccountKeyFile string
	// Config and the file Kubeconfig are an administrator's.
	Config     *rest.Config
	Kubeconfig string

	options         Options
	etcdURL         string
	etcd, apiServer *process.Process
}

// Start returns a control plane that is ready for pods in the default namespace. The context bounds only the start.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	binDir, err := repo.Run(ctx, "hack/control-plane.sh")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "control-plane-")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{
		Dir:                   dir,
		BinDir:                binDir,
		CAFile:                filepath.Join(dir, "ca.crt"),
		CAKeyFile:             filepath.Join(dir, "ca.key"),
		ServiceAccountKeyFile: filepath.Join(dir, "service-account.key"),
		Kubeconfig:            filepath.Join(dir, "admin.kubeconfig"),
		options:               options,
	}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *ControlPlane) start(ctx context.Context) (err error) {
	addresses, err := freeAddresses(ctx, 3)
	if err != nil {
		return err
	}
	c.Address, c.etcdURL = addresses[0], "http://"+addresses[1]
	if err := c.writeKeys(); err != nil {
		return err
	}
	if c.Config, err = c.ConfigFor("admin", "system:masters"); err != nil {
		return err
	}
	if err := WriteKubeconfig(c.Kubeconfig, c.Config); err != nil {
		return err
	}
	if c.Client, err = NewClient(c.Config); err != nil {
		return err
	}
	if err := c.startEtcd(ctx, "http://"+addresses[2]); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	if err := c.CreateNamespace(ctx, "default"); err != nil || c.options.WithoutCRD {
		return err
	}
	return c.InstallCRD(ctx)
}

func (c *ControlPlane) writeKeys() (err error) {
	if c.CA, err = pki.NewAuthority("control-plane"); err != nil {
		return err
	}
	serving, err := c.CA.IssueServing("kubernetes.default.svc", c.options.ExtraIPs...)
	if err != nil {
		return err
	}
	serviceAccountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return fmt.Errorf("generate the service account key: %w", err)
	}
	return errors.Join(
		c.CA.WriteFiles(c.CAFile, c.CAKeyFile),
		serving.WriteFiles(filepath.Join(c.Dir, servingCertFile), filepath.Join(c.Dir, servingKeyFile)),
		os.WriteFile(c.ServiceAccountKeyFile, serviceAccountKey, 0o600),
	)
}

// Stop ends both processes and removes their files.
func (c *ControlPlane) Stop() error {
	c.KillAPIServer()
	if c.etcd != nil {
		c.etcd.Kill()
	}
	return os.RemoveAll(c.Dir)
}
