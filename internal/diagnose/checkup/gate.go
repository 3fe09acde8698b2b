package checkup

import (
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// A certificate is a warning for its last month, and a failure for its last week.
const (
	day             = 24 * time.Hour
	warnBeforeEnd   = 30 * day
	failedBeforeEnd = 7 * day
)

func (r *Result) checkGate(source *cluster.Source, gate cluster.GateWebhook, now time.Time) {
	isReady := func(pod *cluster.Pod) bool { return pod.Name.Namespace == gate.Namespace && pod.IsReady }
	// A gate behind a URL has no pod to look at.
	if gate.Namespace != "" && !source.HidesPods && !slices.ContainsFunc(source.PodsOf(cluster.Gate), isReady) {
		r.addOther(gate.Name, health.Finding{Fault: health.GateDown, IsFailure: true, Detail: "no gate pod is ready in the namespace " + gate.Namespace})
	}
	// Without a bundle the API server goes by its own roots, which tell nothing of the gate's certificate.
	authorities, _ := cert.ParseCertsPEM(gate.CABundle)
	if len(authorities) == 0 {
		return
	}
	end := slices.MaxFunc(authorities, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	if left := end.Sub(now); left < warnBeforeEnd {
		r.addOther(gate.Name, health.Finding{Fault: health.CertificateEnds, IsFailure: left < failedBeforeEnd, Detail: "it is valid until " + end.UTC().Format(time.RFC3339)})
	}
}

// checkSchedulers names the workloads that the default scheduler has sent to a kubelet which may reject them.
// It is for a cluster with no gate.
func (r *Result) checkSchedulers(members []*cluster.Member) {
	type count struct{ pods, rejected int }
	workloads := map[string]count{}
	for _, m := range members {
		if m.Object == nil || m.Object.Policy.Topology != node.SingleNUMANode && m.Object.Policy.Topology != node.Restricted {
			continue
		}
		for _, pod := range m.Pods {
			isRejected := pod.RejectedFor != ""
			if !pod.IgnoresZones || pod.Finished() && !isRejected || !m.Kubelet().Aligns(&pod.Pod) {
				continue
			}
			name := pod.Name.Namespace + "/" + pod.Workload
			c := workloads[name]
			c.pods++
			if isRejected {
				c.rejected++
			}
			workloads[name] = c
		}
	}
	for _, name := range slices.Sorted(maps.Keys(workloads)) {
		c := workloads[name]
		detail := fmt.Sprintf("default-scheduler placed %d of its pods, and the kubelet rejected %d; there is no gate", c.pods, c.rejected)
		r.addOther(name, health.Finding{Fault: health.BlindScheduler, IsFailure: true, Detail: detail})
	}
}
