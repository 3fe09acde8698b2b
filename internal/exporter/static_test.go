package exporter_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

func TestStaticPodThatIsAdmittedDuringAListIsChargedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startIdleNode(t, 0, 1)
		writeState := func(rest string) {
			testfiles.Must(t, os.WriteFile(filepath.Join(n.kubeletDir, string(node.CPUFile)), []byte(`{"policyName":"static"`+rest+"}"), 0o600))
			n.trigger.Fire(notification.Kubelet)
		}
		n.at(0, func() {
			n.cluster.Pods.Status = kube.Current
			writeState("")
		})
		n.at(time.Minute, func() {
			n.duringList = func() {
				n.duringList = nil
				held := []node.ContainerResources{{Name: "app", Resources: node.Resources{CPUs: []int{1}}}}
				n.listed = []node.PodResources{{Name: nodetest.Named("static"), Containers: held}}
				writeState(`,"entries":{"uid":{"app":"1"}}`)
			}
		})
		n.trigger.Fire(notification.Poll)
		n.at(0, func() {
			if cpus := n.stored.Zones[0].Resources[0]; !cpus.Available.IsZero() {
				t.Errorf("the zone offers %v", cpus)
			}
		})
	})
}

func TestFileEventCostsNoCallAndAReportOnlyForAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startIdleNode(t, 0, 1)
		write := func(content string) {
			testfiles.Must(t, os.WriteFile(filepath.Join(n.kubeletDir, string(node.CPUFile)), []byte(content), 0o600))
		}
		expectAfterEvent := func(reports int) {
			t.Helper()
			n.at(time.Minute, func() { n.calls, n.reports = 0, 0 })
			n.trigger.Fire(notification.Kubelet)
			n.at(time.Minute, func() {
				if n.calls > 0 || n.reports != reports {
					t.Errorf("%d calls and %d reports, want none and %d", n.calls, n.reports, reports)
				}
			})
		}
		write(`{"policyName":"static"}`)
		n.at(0, func() { n.cluster.Pods.Status = kube.Current })
		n.trigger.Fire(notification.Poll)
		expectAfterEvent(0)
		write(`{"policyName":"static","defaultCpuSet":"0-1"}`)
		expectAfterEvent(1)
	})
}
