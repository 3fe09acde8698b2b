package doctor

import (
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
)

const (
	doubtCheck Check = "pods in doubt"
	leakCheck  Check = "leaked CPUs"
)

var doubtRemedies = map[ledger.Doubt]string{
	ledger.AwaitsAdmission: "Read the kubelet's log and the pod's events, or delete the pod.",
	ledger.NeverListed:     "Check that --hostname names this node. Then delete the pod, or restart the kubelet.",
	ledger.NotInStateFiles: "Follow the findings on the relay and the state files.",
	ledger.Lost:            "Delete the pod, or restart the kubelet.",
}

func (e *examination) checkPods() []Finding {
	if e.report == nil {
		return []Finding{doubtCheck.skip("needs a reading")}
	}
	var findings []Finding
	for _, pod := range e.report.Pods {
		if pod.IsOverdue(e.report.Reading.At) {
			remedy := doubtRemedies[pod.Doubt]
			if strings.Contains(remedy, "restart") {
				remedy += e.restartCost("")
			}
			findings = append(findings, doubtCheck.fail(pod.Name.String()+": "+pod.Doubt.Explain(), remedy))
		}
	}
	if findings == nil {
		findings = append(findings, doubtCheck.ok("none for longer than "+ledger.OverdueAfter.String()))
	}
	if leaked := e.report.LeakedCPUs; len(leaked) > 0 {
		findings = append(findings, leakCheck.warn(accounting.LeakWarning(leaked), accounting.LeakRemedy))
	}
	return findings
}
