package integration

import (
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
)

const (
	failureLine  = `level=ERROR msg="cannot keep the object up to date"`
	recoveryLine = `msg="?recovered`
)

// daemon is one run of the binary.
type daemon struct {
	*exporterproc.Exporter
	t *testing.T
}

func launch(t *testing.T, args, env []string) *daemon {
	t.Helper()
	exporter, err := exporterproc.Start(t.Context(), binary, args, append(env, "GORACE=halt_on_error=1 atexit_sleep_ms=0"))
	must(t, err)
	t.Cleanup(func() {
		exporter.Kill()
		if t.Failed() {
			t.Logf("the exporter's log:\n%s", &exporter.Log)
		}
	})
	return &daemon{exporter, t}
}

// startDaemon fails the test unless the daemon runs until it is stopped, and then exits cleanly.
func startDaemon(t *testing.T, args []string, env ...string) *daemon {
	t.Helper()
	d := launch(t, args, env)
	t.Cleanup(d.stop)
	return d
}

// runToExit returns the finished run and its exit status.
func runToExit(t *testing.T, args []string, env ...string) (*daemon, int) {
	t.Helper()
	d := launch(t, args, env)
	status, err := d.Wait(bounded(t))
	must(t, err)
	return d, status
}

func (d *daemon) stop() {
	d.t.Helper()
	if status, err := d.Terminate(bounded(d.t)); err != nil || status != 0 {
		d.t.Errorf("after SIGTERM: exit status %d, error %v", status, err)
	}
}

// awaitLog returns the first line in which the regular expression matches.
func (d *daemon) awaitLog(pattern string) string {
	d.t.Helper()
	eventually(d.t, "a log line with "+pattern, func() bool { return len(d.Log.Lines(pattern)) > 0 })
	return d.Log.Lines(pattern)[0]
}

func (d *daemon) expectLoggedOnce(pattern string) {
	d.t.Helper()
	d.awaitLog(pattern)
	if lines := d.Log.Lines(pattern); len(lines) != 1 {
		d.t.Errorf("%d log lines have %s, want one", len(lines), pattern)
	}
}

// address returns the host:port of the health or the metrics listener.
func (d *daemon) address(what string) string {
	d.t.Helper()
	return regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(d.awaitLog("msg=serving what=" + what))[1]
}

// awaitHealth waits until /healthz or /readyz passes or fails, and returns its answer.
func (d *daemon) awaitHealth(path string, passes bool) string {
	d.t.Helper()
	var reply httpReply
	eventually(d.t, path+" to change", func() bool {
		var err error
		reply, err = get(d.t, http.DefaultClient, "http://"+d.address("health")+path)
		must(d.t, err)
		return (reply.status == http.StatusOK) == passes
	})
	return reply.body
}

// awaitMetrics returns the first page of /metrics that is accepted.
func (d *daemon) awaitMetrics(what string, accept func(page string) bool) string {
	d.t.Helper()
	var reply httpReply
	eventually(d.t, what, func() bool {
		var err error
		reply, err = get(d.t, http.DefaultClient, "http://"+d.address("metrics")+"/metrics")
		must(d.t, err)
		return accept(reply.body)
	})
	return reply.body
}

type httpReply struct {
	status int
	body   string
}

func get(t *testing.T, client *http.Client, url string) (httpReply, error) {
	request, err := http.NewRequestWithContext(bounded(t), http.MethodGet, url, nil)
	must(t, err)
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		return httpReply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return httpReply{response.StatusCode, string(body)}, err
}
