package consumer

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
)

// ObservedPlacement returns the value of node.PlacementAnnotation for one of the report's pods.
// The value is empty for a pod that holds nothing, since KAI logs an empty list as malformed.
// isKnown is false for a pod whose annotation must be left as it is.
func ObservedPlacement(report *accounting.Report, pod accounting.Pod) (value string, isKnown bool) {
	if pod.Object == nil || !pod.Live() || pod.Doubt != ledger.NoDoubt || !report.Reading.TrustsObjects() {
		return "", false
	}
	type zoneAmounts struct {
		Zone   string              `json:"zone"`
		Amount corev1.ResourceList `json:"amount"`
	}
	var zones []zoneAmounts
	for _, charge := range report.Charges(pod) {
		if name := ZoneName(charge.Zone); len(zones) == 0 || zones[len(zones)-1].Zone != name {
			zones = append(zones, zoneAmounts{name, corev1.ResourceList{}})
		}
		zones[len(zones)-1].Amount[charge.Resource] = *resource.NewQuantity(charge.Amount, resource.DecimalSI)
	}
	if len(zones) == 0 {
		return "", true
	}
	encoded, _ := json.Marshal(zones) // Strings and quantities always encode.
	return string(encoded), true
}
