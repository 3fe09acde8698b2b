//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"
)

// exporterAbsence is how long the stream goes on without an exporter.
const exporterAbsence = 2 * time.Minute

// upsets are what happens to the gate and the exporter during a stream. None of them pauses the stream.
type upsets struct {
	t    *testing.T
	done int
	// exporterGoneAt is when the exporter's pod was first seen to be gone.
	exporterGoneAt time.Time
}

func newUpsets(t *testing.T) *upsets { return &upsets{t: t} }

type upset struct {
	what  string
	isDue func(c *census) bool
	do    func()
}

func (u *upsets) all() []upset {
	t := u.t
	after := func(percent int) func(*census) bool {
		return func(c *census) bool { return len(c.pods) >= *streamLength*percent/100 }
	}
	pods := func(selector string) []string {
		return strings.Fields(kubectl(t, "get", "pods", "--namespace", namespace, "-l", selector, "-o", "name"))
	}
	selectNodes := func(selector string) func() {
		return func() {
			kubectl(t, "patch", "--namespace", namespace, daemonSet, "-p", `{"spec": {"template": {"spec": {"nodeSelector": `+selector+`}}}}`)
		}
	}
	const webhookPods = "app.kubernetes.io/component=gate"
	isRolledOut := func() bool {
		ready := kubectl(t, "get", "deployment", gateName, "--namespace", namespace, "-o", "jsonpath={.status.updatedReplicas} {.status.readyReplicas}")
		return ready == "2 2" && len(pods(webhookPods)) == 2
	}
	return []upset{
		{"the gate is upgraded", after(10), func() {
			helm(t, "upgrade", product, "deploy/chart", "--reset-then-reuse-values", "--set", "gate.podAnnotations.upgraded=once")
		}},
		{"a gate pod is deleted", func(c *census) bool { return after(40)(c) && isRolledOut() }, func() {
			kubectl(t, "delete", "--namespace", namespace, "--wait=false", pods(webhookPods)[0])
		}},
		{"the exporter is removed", after(55), selectNodes(`{"absent": "true"}`)},
		{"the exporter is gone", func(*census) bool { return len(pods("name=resource-topology")) == 0 }, func() { u.exporterGoneAt = time.Now() }},
		{"the exporter may return", func(*census) bool { return time.Since(u.exporterGoneAt) > exporterAbsence }, selectNodes(`{"absent": null}`)},
	}
}

func (u *upsets) advance(c *census) {
	if all := u.all(); u.done < len(all) && all[u.done].isDue(c) {
		all[u.done].do()
		c.note("%s", all[u.done].what)
		u.t.Logf("after %d pods, %s", len(c.pods), all[u.done].what)
		u.done++
	}
}

func (u *upsets) finish() {
	if all := u.all(); u.done < len(all) {
		u.t.Errorf("the stream ended before %s", all[u.done].what)
	}
}
