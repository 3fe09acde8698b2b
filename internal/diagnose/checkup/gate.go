package checkup

import (
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/webhook"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// A certificate is a warning for its last month, and a failure for its last week.
const (
	day             = 24 * time.Hour
	warnBeforeEnd   = 30 * day
	failedBeforeEnd = 7 * day
)

func (r *Result) checkGate(source *cluster.Source, status webhook.Status, now time.Time) {
	if status.State == webhook.Unknown || status.State == webhook.Untested {
		r.Missing = append(r.Missing, status.Cause)
	}
	isDown := false
	for _, gate := range status.Registrations {
		isReady := func(pod *cluster.Pod) bool {
			return pod.Name.Namespace == gate.Service.Namespace && pod.IsReady && pod.Labels()["app.kubernetes.io/component"] != "scheduler"
		}
		// A webhook that is registered by URL may run outside the cluster, so it is no fault if it has no pod.
		if gate.Service.Name != "" && !source.HidesPods && !slices.ContainsFunc(source.PodsOf(cluster.Gate), isReady) {
			isDown = true
			detail := "no gate pod is ready in the namespace " + gate.Service.Namespace
			r.addOther(gate.Name, health.Finding{Fault: health.GateDown, IsFailure: true, Detail: detail})
		}
		r.checkAuthority(gate, now)
	}
	if status.State == webhook.Unreachable && !isDown {
		finding := health.Finding{Fault: health.GateUnreachable, IsFailure: true, Detail: status.Cause}
		r.addOther(status.Registrations[0].Name, finding)
		r.groupOf(finding).Remedy = status.Remedy
	}
}

func (r *Result) checkAuthority(gate webhook.Registration, now time.Time) {
	// Without a bundle the API server goes by its own roots, which tell nothing of the gate's certificate.
	authorities, _ := cert.ParseCertsPEM(gate.CABundle)
	if len(authorities) == 0 {
		return
	}
	end := slices.MaxFunc(authorities, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	if left := end.Sub(now); left < warnBeforeEnd {
		detail := "it is valid until " + end.UTC().Format(time.RFC3339)
		r.addOther(gate.Name, health.Finding{Fault: health.CertificateEnds, IsFailure: left < failedBeforeEnd, Detail: detail})
	}
}

// checkSchedulers names the workloads that the default scheduler has sent to a kubelet which may reject them.
// It is for a cluster with no gate.
func (r *Result) checkSchedulers(infos []*cluster.NodeInfo) {
	type count struct{ pods, rejected int }
	workloads := map[string]count{}
	for _, info := range infos {
		if info.Object == nil || info.Object.Policy.Topology != node.SingleNUMANode && info.Object.Policy.Topology != node.Restricted {
			continue
		}
		for _, pod := range info.Pods {
			isRejected := pod.RejectedFor != ""
			if !pod.IgnoresZones || pod.Finished() && !isRejected || !info.Kubelet().Aligns(&pod.Pod) {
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
