package nodecheck

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

const (
	apiCheck  Check = "API server"
	crdCheck  Check = "CRD"
	nodeCheck Check = "Node"
)

func (e *examination) checkCluster(ctx context.Context) []Result {
	api, err := e.collector.API()
	if err != nil {
		return []Result{apiCheck.fail(err.Error(), "Run doctor in the exporter's pod, or give --kubeconfig.")}
	}
	permissions, err := e.checkPermissions(ctx, api)
	if err != nil {
		return []Result{apiCheck.fail(err.Error(),
			"Check the API server's address, the credentials, and any NetworkPolicy on the exporter's pod.")}
	}
	view := api.View(e.NodeName)
	crd := checkCRD(view.Topology.Fetch(ctx).Err)
	findings := slices.Concat([]Result{apiCheck.ok(api.Config.Host + " answers"), crd}, permissions,
		[]Result{e.checkNode(view.Node.Fetch(ctx))})
	if crd.Status == Fail {
		return append(findings, objectCheck.skip("needs the CRD"))
	}
	return slices.Concat(findings, []Result{e.checkObject(ctx), e.checkOtherExporters(ctx, api)}, e.checkAnnotations(ctx))
}

func checkCRD(listErr error) Result {
	switch {
	case listErr == nil:
		return crdCheck.ok("noderesourcetopologies are served as v1alpha2")
	case apierrors.IsNotFound(listErr):
		return crdCheck.fail(nrtupdater.ErrNoCRD.Error(), "Install the chart, or apply the CRD in deploy/.")
	}
	return crdCheck.skip(listErr.Error())
}

func (e *examination) checkNode(node kube.State[kube.Node]) Result {
	switch {
	case node.Err != nil:
		return nodeCheck.skip(node.Err.Error())
	case len(node.Items) == 0:
		return nodeCheck.fail("there is no Node named "+e.NodeName,
			"Set NODE_NAME from spec.nodeName, or --hostname, to the name that kubectl get nodes shows.")
	}
	return nodeCheck.ok(e.NodeName + " exists")
}
