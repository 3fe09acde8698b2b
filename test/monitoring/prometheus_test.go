//go:build e2e

// Package monitoring tests the alerts and the dashboard on a real Prometheus. Run it with `make test-deploy`.
package monitoring

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/process"
)

const (
	alertsFile     = "../../deploy/chart/files/alerts.yaml"
	gateAlertsFile = "../../deploy/chart/files/gate-alerts.yaml"
)

type prometheus struct{ address string }

// series is one result of an instant query.
type series struct{ Metric map[string]string }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// background runs a program from PATH until the test ends, and shows its output if the test fails.
func background(t *testing.T, program string, args ...string) *process.Process {
	t.Helper()
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	child, err := process.Start(cmd)
	must(t, err)
	t.Cleanup(func() {
		child.Kill()
		if t.Failed() {
			t.Logf("%s:\n%s", program, &output)
		}
	})
	return child
}

// startPrometheus scrapes loopback ports under the job name that the chart's ServiceMonitor gives.
func startPrometheus(t *testing.T, portA, portB string) prometheus {
	t.Helper()
	dir := t.TempDir()
	rules, err := filepath.Abs(alertsFile)
	must(t, err)
	config := filepath.Join(dir, "prometheus.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs:
  - job_name: resource-topology-exporter
    static_configs: [{targets: ["127.0.0.1:%s", "127.0.0.1:%s"]}]
`, rules, portA, portB), 0o644))
	p := prometheus{"127.0.0.1:" + freePort(t)}
	// The long lookback lets a query look minutes ahead.
	background(t, "prometheus", "--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+p.address, "--query.lookback-delta=1h")
	return p
}

func (p prometheus) query(ctx context.Context, expression string, at time.Time) ([]series, error) {
	parameters := url.Values{"query": {expression}, "time": {at.Format(time.RFC3339Nano)}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.address+"/api/v1/query?"+parameters.Encode(), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var reply struct {
		Error string
		Data  struct{ Result []series }
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return nil, fmt.Errorf("%s: %w", response.Status, err)
	}
	if reply.Error != "" {
		return nil, errors.New(reply.Error)
	}
	return reply.Data.Result, nil
}

// await returns once the expression has a result.
func (p prometheus) await(t *testing.T, expression string) {
	t.Helper()
	var last error
	if err := wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, 90*time.Second, true, func(ctx context.Context) (bool, error) {
		result, err := p.query(ctx, expression, time.Now())
		last = err
		return len(result) > 0, nil
	}); err != nil {
		t.Fatalf("%s gives nothing; the last error was %v", expression, last)
	}
}
