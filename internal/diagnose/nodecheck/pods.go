package nodecheck

import (
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const (
	doubtCheck Check = "pods in doubt"
	leakCheck  Check = "leaked CPUs"
)

var doubtRemedies = map[node.Doubt]string{
	node.AwaitsAdmission: "Read the kubelet's log and the pod's events, or delete the pod.",
	node.NeverListed:     "Check that --hostname names this node. Then delete the pod, or restart the kubelet.",
	node.NotInStateFiles: "Follow the findings on the relay and the state files.",
	node.Lost:            "Delete the pod, or restart the kubelet.",
}

func (e *examination) checkPods() []Result {
	if e.report == nil {
		return []Result{doubtCheck.skip("needs a reading")}
	}
	var findings []Result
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
		findings = append(findings, doubtCheck.ok("none for longer than "+node.OverdueAfter.String()))
	}
	if leaked := e.report.LeakedCPUs; len(leaked) > 0 {
		findings = append(findings, leakCheck.warn(node.LeakWarning(leaked), node.LeakRemedy))
	}
	return findings
}
