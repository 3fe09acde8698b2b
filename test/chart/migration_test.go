//go:build e2e

package chart

import (
	"cmp"
	"os"
	"regexp"
	"testing"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

// The commands of the page run against a chart that, like NFD's, has the CRD as a template. NFD_CHART can name the real one.
func TestMovingFromNFDKeepsTheObjects(t *testing.T) {
	crd, err := os.ReadFile(chart + "/crds/noderesourcetopologies.yaml")
	testfiles.Must(t, err)
	t.Setenv("NFD_CHART", cmp.Or(os.Getenv("NFD_CHART"), testfiles.Tree{
		"Chart.yaml":         "apiVersion: v2\nname: nfd\nversion: 1.0.0\n",
		"templates/crd.yaml": "{{ if .Values.topologyUpdater.enable }}\n" + string(crd) + "\n{{ end }}",
	}.Write(t)))
	cluster := startCluster(t)
	useCluster(t, cluster)
	run(t, "", "sh", "-ec", `helm install nfd "$NFD_CHART" -n node-feature-discovery --create-namespace --set topologyUpdater.enable=true,topologyUpdater.createCRDs=true
		kubectl wait --for=condition=Established crd/noderesourcetopologies.topology.node.k8s.io`)
	_, err = cluster.Topologies().Create(t.Context(), &v1alpha2.NodeResourceTopology{ObjectMeta: metav1.ObjectMeta{Name: "worker"}, Zones: v1alpha2.ZoneList{}}, metav1.CreateOptions{})
	testfiles.Must(t, err)

	page, err := os.ReadFile("../../docs/migrating.md")
	testfiles.Must(t, err)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no commands")
	}
	for _, block := range blocks {
		run(t, "", "sh", "-ec", block[1])
	}
	// A CRD that is being deleted keeps its objects for a moment.
	if deleted := run(t, "", "kubectl", "get", "crd", "noderesourcetopologies.topology.node.k8s.io", "-o", "jsonpath={.metadata.deletionTimestamp}"); deleted != "" {
		t.Errorf("the CRD is being deleted since %s", deleted)
	}
	_, err = cluster.Topologies().Get(t.Context(), "worker", metav1.GetOptions{})
	testfiles.Must(t, err)
}
