package placement

import (
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Description puts a pod's fate on one node into words.
type Description struct {
	Detail string
	// Shortfall orders nodes by how close the pod comes. It is the share of its requests that the best zone lacks.
	Shortfall float64
}

// Describe words the outcome of a pod's admission.
func Describe(kubelet *admission.Node, pod *node.Pod, outcome explain.Outcome) Description {
	switch outcome.Verdict {
	case admission.Uncertain:
		return Description{Detail: "it depends on " + strings.Join(outcome.DependsOn, ", and ")}
	case admission.Admitted:
		return Description{"it fits, " + outcome.Where(), float64(len(outcome.Zones))}
	default:
	}
	rejection := outcome.Rejections[0]
	if lacks := kubelet.Lacks(pod); len(lacks) > 0 && rejection.Reason != admission.InvalidAnnotation {
		return describeFullNode(pod, lacks)
	}
	detail := rejection.Lacks()
	shortfall := shortfallOf(rejection)
	isOfZones := rejection.Reason != admission.SMTAlignmentError && (len(rejection.Rooms) != 1 || rejection.Rooms[0].Zone != "")
	// Where some zone lacks nothing, or one zone would never do, the amounts do not tell the cause.
	if shortfall == 0 || isOfZones && kubelet.Policy.Topology != node.SingleNUMANode {
		detail = rejection.Sentence()
	}
	return Description{outcome.Reasons() + ": " + detail, shortfall}
}

func describeFullNode(pod *node.Pod, lacks []node.Request) Description {
	var d Description
	var amounts []string
	for _, lack := range lacks {
		amounts = append(amounts, explain.Amount(lack.Name, lack.Quantity()))
		d.Shortfall += float64(lack.Count) / float64(node.AmountOf(pod.Requests(), lack.Name))
	}
	d.Detail = "the node lacks " + strings.Join(amounts, " and ")
	return d
}

func shortfallOf(rejection explain.Rejection) float64 {
	least := 0.0
	for i, room := range rejection.Rooms {
		share := 0.0
		for _, supply := range room.Resources {
			if !supply.Lacks.IsZero() {
				share += supply.Lacks.AsApproximateFloat64() / supply.Wanted.AsApproximateFloat64()
			}
		}
		if i == 0 || share < least {
			least = share
		}
	}
	return least
}
