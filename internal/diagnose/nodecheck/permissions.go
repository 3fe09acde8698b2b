package nodecheck

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
)

const permissionCheck Check = "permission"

// access is the resourceAttributes of a SelfSubjectAccessReview. The API's own types would add their whole group to the binary.
type access struct {
	Verb        string `json:"verb"`
	Group       string `json:"group,omitempty"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Name        string `json:"name,omitempty"`
}

// need is some verbs on a resource, and what the exporter loses without them.
type need struct {
	verbs    []string
	on       access
	severity Status
	loss     string
}

func (e *examination) needs() []need {
	topologies := access{Group: v1alpha2.SchemeGroupVersion.Group, Resource: "noderesourcetopologies"}
	ownTopology := topologies
	ownTopology.Name = e.NodeName
	needs := []need{
		{[]string{"get", "update"}, ownTopology, Fail, "the object cannot be kept up to date"},
		{[]string{"create"}, topologies, Fail, "the object cannot be created"},
		{[]string{"list"}, topologies, Warn, "the heartbeat cannot count the nodes"},
		{[]string{"watch"}, ownTopology, Warn, "a deleted or edited object is restored only at the next poll"},
		{[]string{"list", "watch"}, access{Resource: "pods"}, Fail,
			"the fingerprint is taken from the kubelet's list, so one finished pod can stall the node"},
		{[]string{"list", "watch"}, access{Resource: "nodes", Name: e.NodeName}, Warn, "the object gets no owner"},
	}
	if own := e.OwnPod; e.PodReadiness && own.Name != "" {
		const loss = "the pod's readiness gates are never set"
		needs = append(needs,
			need{[]string{"get"}, access{Resource: "pods", Namespace: own.Namespace, Name: own.Name}, Warn, loss},
			need{[]string{"update"}, access{Resource: "pods", Subresource: "status", Namespace: own.Namespace, Name: own.Name}, Warn, loss})
	}
	if e.AnnotatePods {
		needs = append(needs, need{
			[]string{"patch"}, access{Resource: "pods"}, Fail, "pods are not annotated, so KAI may offer what they hold",
		})
	}
	if e.DRADevices {
		needs = append(needs, need{[]string{"list", "watch"}, access{Group: "resource.k8s.io", Resource: "resourceslices"},
			Warn, "the devices of DRA drivers are not shown"})
	}
	if e.Configz != "" {
		needs = append(needs, need{
			[]string{"get"}, access{Resource: "nodes", Subresource: "configz", Name: e.NodeName}, Warn, "the kubelet may refuse /configz",
		})
	}
	return needs
}

func (e *examination) checkPermissions(ctx context.Context, api *kube.Client) ([]Result, error) {
	var findings []Result
	for _, need := range e.needs() {
		var denied []string
		for _, verb := range need.verbs {
			allowed, err := isAllowed(ctx, api, verb, need.on)
			if err != nil {
				return nil, fmt.Errorf("ask for the permission to %s %s: %w", verb, need.on.Resource, err)
			}
			if !allowed {
				denied = append(denied, verb)
			}
		}
		resource := strings.TrimSuffix(need.on.Resource+"/"+need.on.Subresource, "/")
		if verbs := strings.Join(denied, " and "); verbs != "" {
			findings = append(findings, Result{permissionCheck, need.severity, fmt.Sprintf("may not %s %s: %s", verbs, resource, need.loss),
				fmt.Sprintf("Add %s on %s to the exporter's role.", verbs, resource)})
		} else {
			findings = append(findings, permissionCheck.ok("may "+strings.Join(need.verbs, " and ")+" "+resource))
		}
	}
	return findings, nil
}

func isAllowed(ctx context.Context, api *kube.Client, verb string, on access) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	on.Verb = verb
	body, _ := json.Marshal(map[string]map[string]access{"spec": {"resourceAttributes": on}}) // Strings always encode.
	reply, err := api.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").
		SetHeader("Content-Type", "application/json").Body(body).DoRaw(ctx)
	if err != nil {
		return false, err
	}
	var review struct{ Status struct{ Allowed bool } }
	err = json.Unmarshal(reply, &review)
	return review.Status.Allowed, err
}
