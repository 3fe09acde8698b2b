package kubeletconfig

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/startup"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
)

const configzTimeout = 2 * time.Second

// Configz reads the configuration that a running kubelet uses, its flags included.
type Configz struct {
	client *http.Client
}

// NewConfigz prepares to call the kubelet with the API server's credentials.
// Its certificate is verified against caFile, or else the cluster's CA.
func NewConfigz(api *rest.Config, caFile string, skipVerify bool) (*Configz, error) {
	config := rest.CopyConfig(api)
	// A kubeconfig's trust settings are about the API server, so none of them turns verification off here.
	config.ServerName, config.Insecure = "", skipVerify
	if skipVerify {
		config.CAFile, config.CAData = "", nil
	} else if caFile != "" {
		config.CAFile, config.CAData = caFile, nil
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("prepare the /configz client: %w", err)
	}
	// Redirects are not followed, because that would send the token elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Configz{&http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

// ConfigzURL returns the URL of /configz on a kubelet.
func ConfigzURL(host string, port int) string {
	return "https://" + net.JoinHostPort(host, strconv.Itoa(port)) + "/configz"
}

// Read fetches and parses the reply at url.
func (c *Configz) Read(ctx context.Context, url string) (Found, error) {
	body, err := c.fetch(ctx, url)
	if err != nil {
		return Found{}, fmt.Errorf("%s: %w", url, err)
	}
	policy, err := merge([]volume.File{{Path: url, Content: body}})
	if err != nil {
		return Found{}, err
	}
	// A running kubelet has filled in its defaults, so a reply without these keys is not from a kubelet.
	if policy.Topology == "" && policy.CPU == "" {
		return Found{}, fmt.Errorf("%s: the reply names no manager's policy", url)
	}
	found := Found{Config: &node.KubeletConfig{Main: new(startup.ParseConfigz(url, body)), KnowsFlags: true, IsConfigz: true}}
	found.Policy, err = complete(policy)
	return found, err
}

func (c *Configz) fetch(ctx context.Context, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, configzTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.client.Do(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("%w; give the kubelet's CA with --kubelet-ca-file, or choose --kubelet-insecure-skip-tls-verify", untrusted)
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return smallfile.ReadAll(response.Body, "the reply", smallfile.Limit)
	case http.StatusForbidden:
		return nil, errors.New("403 Forbidden: the role lacks the permission to get nodes/configz")
	default:
		return nil, errors.New(response.Status)
	}
}
