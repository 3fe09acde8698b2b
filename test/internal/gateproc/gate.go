// Package gateproc runs topology-gate and a stock kube-scheduler as child processes, on loopback.
package gateproc

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/repo"
)

const pollInterval = 20 * time.Millisecond

// ExtenderUser stands for the account of the chart's scheduler, whose bindings the webhook skips. A gate runs as an
// administrator unless its flags say otherwise, so its bindings are judged twice, as on a control plane of one's own.
const ExtenderUser = "extender"

var webhooks = registrationv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations")

// Gate is a gate with both doors. It keeps its addresses from one start to the next.
type Gate struct {
	*exporterproc.Exporter
	ExtenderAddress, WebhookAddress, HealthAddress string
	CertFile, KeyFile                              string
	// Client trusts the webhook's certificate.
	Client *http.Client

	plane  *controlplane.ControlPlane
	binary string
	flags  []string
}

// Start returns a gate that is ready. The flags come after the usual ones, so they win.
func Start(ctx context.Context, plane *controlplane.ControlPlane, binary string, flags ...string) (*Gate, error) {
	const anyPort = "127.0.0.1:0"
	dir, err := os.MkdirTemp(plane.Dir, "gate-")
	if err != nil {
		return nil, err
	}
	g := &Gate{
		ExtenderAddress: anyPort, WebhookAddress: anyPort, HealthAddress: anyPort,
		CertFile: filepath.Join(dir, "tls.crt"), KeyFile: filepath.Join(dir, "tls.key"),
		Client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: plane.CA.Pool()}}},
		plane:  plane, binary: binary, flags: flags,
	}
	pair, err := plane.CA.IssueServing("gate")
	if err == nil {
		err = pair.WriteFiles(g.CertFile, g.KeyFile)
	}
	if err == nil {
		err = g.Restart(ctx)
	}
	return g, err
}

// Restart starts a gate that has been killed, and returns when it is ready.
func (g *Gate) Restart(ctx context.Context) (err error) {
	// The old process's log is lost here, so this is the last chance to report a race in it.
	if g.Exporter != nil && strings.Contains(g.Log.String(), "DATA RACE") {
		return fmt.Errorf("the last gate had a race:\n%s", g.Log.String())
	}
	g.Exporter, err = exporterproc.Start(ctx, g.binary, append([]string{
		"--kubeconfig=" + g.plane.Kubeconfig, "--scheduler-name=" + SchedulerName,
		"--extender-address=" + g.ExtenderAddress, "--webhook-address=" + g.WebhookAddress, "--health-address=" + g.HealthAddress,
		"--tls-cert-file=" + g.CertFile, "--tls-private-key-file=" + g.KeyFile,
	}, g.flags...), nil)
	if err != nil {
		return err
	}
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		select {
		case <-g.Exited():
			return false, errors.New("it has exited")
		default:
		}
		addresses := regexp.MustCompile(`address=(\S+)\n`).FindAllStringSubmatch(g.Log.String(), 3)
		if len(addresses) < 3 {
			return false, nil
		}
		g.ExtenderAddress, g.WebhookAddress, g.HealthAddress = addresses[0][1], addresses[1][1], addresses[2][1]
		return g.IsReady(ctx), nil
	})
	if err != nil {
		g.Kill()
		return fmt.Errorf("start the gate: %w\n%s", err, &g.Log)
	}
	return nil
}

// Request returns the status and the body of the answer.
func (g *Gate) Request(ctx context.Context, method, url string, body []byte) (int, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	response, err := g.Client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

// IsReady asks /readyz.
func (g *Gate) IsReady(ctx context.Context) bool {
	status, _, _ := g.Request(ctx, http.MethodGet, "http://"+g.HealthAddress+"/readyz", nil)
	return status == http.StatusOK
}

// Metric returns the sum of the series whose name and labels match a regular expression.
func (g *Gate) Metric(ctx context.Context, series string) (sum float64) {
	_, page, _ := g.Request(ctx, http.MethodGet, "http://"+g.HealthAddress+"/metrics", nil)
	for _, match := range regexp.MustCompile(`(?m)^`+series+`.* (\S+)$`).FindAllSubmatch(page, -1) {
		value, _ := strconv.ParseFloat(string(match[1]), 64)
		sum += value
	}
	return sum
}

// RegisterWebhook registers the webhook as the chart does, and returns once the API server calls it.
func (g *Gate) RegisterWebhook(ctx context.Context) error { return g.register(ctx, g.WebhookAddress) }

func (g *Gate) register(ctx context.Context, address string) error {
	isVictim, err := repo.Run(ctx, "cat", "deploy/chart/files/new-victim.cel")
	if err != nil {
		return err
	}
	var configuration unstructured.Unstructured
	err = yaml.Unmarshal(fmt.Appendf(nil, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
webhooks:
  - name: gate.topology.node.k8s.io
    admissionReviewVersions: [v1]
    clientConfig: {url: "https://%[1]s/validate", caBundle: %[2]s}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods/binding, bindings], operations: [CREATE]}]
    failurePolicy: Ignore
    timeoutSeconds: 10
    sideEffects: NoneOnDryRun
    matchConditions: [{name: not-by-the-extender, expression: 'request.userInfo.username != "%[4]s"'}]
  - name: victims.gate.topology.node.k8s.io
    admissionReviewVersions: [v1]
    clientConfig: {url: "https://%[1]s/validate/victim", caBundle: %[2]s}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods/status], operations: [UPDATE]}]
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: NoneOnDryRun
    matchConditions: [{name: new-victim, expression: %[3]q}]`,
		address, base64.StdEncoding.EncodeToString(g.plane.CA.CertPEM), isVictim, ExtenderUser), &configuration)
	if err == nil {
		_, err = g.plane.Dynamic.Resource(webhooks).Create(ctx, &configuration, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	return g.awaitWebhook(ctx, true)
}

// RemoveWebhook returns once the API server no longer calls the webhook.
func (g *Gate) RemoveWebhook(ctx context.Context) error {
	if err := g.plane.Dynamic.Resource(webhooks).Delete(ctx, "gate", metav1.DeleteOptions{}); err != nil {
		return err
	}
	return g.awaitWebhook(ctx, false)
}

func (g *Gate) awaitWebhook(ctx context.Context, isCalled bool) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		absent := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: "absent"}}
		err := Bind(ctx, g.plane.Client, absent, "absent")
		if !apierrors.IsNotFound(err) {
			return false, err
		}
		return strings.Contains(err.Error(), placement.Signature) == isCalled, nil
	})
}

// Bind posts a Binding, as any scheduler does.
func Bind(ctx context.Context, api *controlplane.Client, pod *corev1.Pod, node string, dryRun ...string) error {
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
	request := api.Core().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("binding")
	return request.VersionedParams(&metav1.CreateOptions{DryRun: dryRun}, metav1.ParameterCodec).Body(binding).Do(ctx).Error()
}
