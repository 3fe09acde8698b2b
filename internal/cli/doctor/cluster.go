package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

const (
	apiCheck    Check = "API server"
	crdCheck    Check = "CRD"
	nodeCheck   Check = "Node"
	objectCheck Check = "stored object"

	// A pod may come or go between our reading and the daemon's, so a difference counts only if it lasts.
	comparisons   = 4
	comparisonGap = 300 * time.Millisecond
)

func (e *examination) checkCluster(ctx context.Context) []Finding {
	api, err := e.camera.API()
	if err != nil {
		return []Finding{apiCheck.fail(err.Error(), "Run doctor in the exporter's pod, or give --kubeconfig.")}
	}
	permissions, err := e.checkPermissions(ctx, api)
	if err != nil {
		return []Finding{apiCheck.fail(err.Error(), "Check the API server's address, the credentials, and any NetworkPolicy on the exporter's pod.")}
	}
	view := api.View(e.NodeName)
	crd := checkCRD(view.Topology.Fetch(ctx).Err)
	findings := slices.Concat([]Finding{apiCheck.ok(api.Config.Host + " answers"), crd}, permissions, []Finding{e.checkNode(view.Node.Fetch(ctx))})
	if crd.Status == Fail {
		return append(findings, objectCheck.skip("needs the CRD"))
	}
	return slices.Concat(findings, []Finding{e.checkObject(ctx), e.checkRivals(ctx, api)}, e.checkAnnotations(ctx))
}

func checkCRD(listErr error) Finding {
	switch {
	case listErr == nil:
		return crdCheck.ok("noderesourcetopologies are served as v1alpha2")
	case apierrors.IsNotFound(listErr):
		return crdCheck.fail(nrtupdater.ErrNoCRD.Error(), "Install the chart, or apply the CRD in deploy/.")
	}
	return crdCheck.skip(listErr.Error())
}

func (e *examination) checkNode(node kube.State[kube.Node]) Finding {
	switch {
	case node.Err != nil:
		return nodeCheck.skip(node.Err.Error())
	case len(node.Items) == 0:
		return nodeCheck.fail("there is no Node named "+e.NodeName, "Set NODE_NAME from spec.nodeName, or --hostname, to the name that kubectl get nodes shows.")
	}
	return nodeCheck.ok(e.NodeName + " exists")
}

func (e *examination) checkObject(ctx context.Context) Finding {
	if e.snapshot == nil || e.snapshot.Verdict.Incomplete != nil {
		return objectCheck.skip("needs a reading")
	}
	for attempt := 1; ; attempt++ {
		fresh, stored, err := e.camera.Take(ctx)
		if err != nil {
			return objectCheck.skip(err.Error())
		}
		content := fresh.Content()
		switch {
		case content.Matches(stored):
			return objectCheck.ok("equals a fresh reading")
		// The daemon remembers what such a pod held, and a fresh reading cannot.
		case stored != nil && !fresh.Report().CanMatch:
			return objectCheck.skip("a pod is in doubt")
		case attempt < comparisons && backoff.Sleep(ctx, comparisonGap):
		case stored == nil:
			return objectCheck.fail("there is none for "+e.NodeName+", or it may not be read", "Start the daemon on this node, and read its log.")
		default:
			return objectCheck.fail("differs from a fresh reading: "+firstDifference(content, stored), "Read the daemon's log, and run doctor with the daemon's own settings.")
		}
	}
}

// firstDifference says for people where an object that does not match goes wrong.
func firstDifference(fresh nrtupdater.Content, stored *v1alpha2.NodeResourceTopology) string {
	want, got := facts(fresh.Zones, fresh.Attributes), facts(stored.Zones, stored.Attributes)
	for _, f := range slices.Concat(want, got) {
		if is, was := valueOf(want, f.subject), valueOf(got, f.subject); is != was {
			return fmt.Sprintf("%s is stored as %s, and is %s", f.subject, was, is)
		}
	}
	return "its owner, annotations or costs, or the order of its parts"
}

type fact struct{ subject, value string }

func facts(zones v1alpha2.ZoneList, attributes v1alpha2.AttributeList) []fact {
	var all []fact
	for _, zone := range zones {
		for _, r := range zone.Resources {
			of := " " + r.Name + " of " + zone.Name
			all = append(all, fact{"available" + of, r.Available.String()}, fact{"allocatable" + of, r.Allocatable.String()}, fact{"total" + of, r.Capacity.String()})
		}
		for _, attribute := range zone.Attributes {
			all = append(all, fact{attribute.Name + " of " + zone.Name, attribute.Value})
		}
	}
	for _, attribute := range attributes {
		all = append(all, fact{attribute.Name, attribute.Value})
	}
	return all
}

func valueOf(all []fact, subject string) string {
	if i := slices.IndexFunc(all, func(f fact) bool { return f.subject == subject }); i >= 0 {
		return all[i].value
	}
	return "absent"
}
