package bench

import (
	"encoding/json"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
)

// floor does the least that any exporter must: one List and one write, until a watcher sees it.
//
// It works on a twin of the exporter's node, and every shortcut is its own: it waits for no event, computes nothing,
// has its body encoded beforehand, decodes no answer, and keeps managedFields empty so that the API server tracks none.
type floor struct {
	twin    *testNode
	kubelet podresourcesv1.PodResourcesListerClient
	api     rest.Interface
	stored  *v1alpha2.NodeResourceTopology
}

// newFloor takes its object from a version that the exporter published.
func (r *rig) newFloor(twin *testNode, model nrtwatch.Version) *floor {
	conn, err := grpc.NewClient("unix://"+twin.Kubelet.Socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	r.must(err)
	r.Cleanup(func() { r.must(conn.Close()) })
	client, err := controlplane.NewClient(r.identity)
	r.must(err)

	f := &floor{twin: twin, kubelet: podresourcesv1.NewPodResourcesListerClient(conn), api: client.Core(), stored: r.copyObject(model, twin.Name, false)}
	f.sample() // Opens the connections.
	return f
}

var topologyType = metav1.TypeMeta{APIVersion: v1alpha2.SchemeGroupVersion.String(), Kind: "NodeResourceTopology"}

// copyObject stores the model under another name. Unless it is tracked, its managedFields are cleared, and then stay empty.
func (r *rig) copyObject(model nrtwatch.Version, name string, tracked bool) *v1alpha2.NodeResourceTopology {
	object := model.DeepCopy()
	object.ObjectMeta = metav1.ObjectMeta{Name: name, Annotations: object.Annotations, OwnerReferences: object.OwnerReferences}
	object, err := r.plane.Topologies().Create(r.ctx, object, metav1.CreateOptions{})
	r.must(err)
	if !tracked {
		object.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		object, err = r.plane.Topologies().Update(r.ctx, object, metav1.UpdateOptions{})
		r.must(err)
	}
	object.TypeMeta = topologyType
	return object
}

func (f *floor) sample() time.Duration {
	r := f.twin.rig
	available := &f.stored.Zones[0].Resources[0].Available
	available.Set((available.Value() + 1) % 100)
	want := nrtwatch.Version{NodeResourceTopology: f.stored}.Available()
	body, err := json.Marshal(f.stored)
	r.must(err)
	write := f.api.Put().AbsPath("/apis", v1alpha2.SchemeGroupVersion.String(), "noderesourcetopologies", f.twin.Name).
		SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").Body(body)
	next := f.twin.objects.Len()

	began := time.Now()
	_, err = f.kubelet.List(r.ctx, &podresourcesv1.ListPodResourcesRequest{})
	r.must(err)
	_, err = write.DoRaw(r.ctx)
	r.must(err)
	seen := f.twin.awaitOffer(next, want)

	f.stored.ResourceVersion = seen.ResourceVersion
	return seen.SeenAt.Sub(began)
}

// samples goes at the pace of churn, since a machine that has just been idle is slower.
func (f *floor) samples(count int) (took durations) {
	for range count {
		time.Sleep(meanGap)
		took = append(took, f.sample())
	}
	return took
}
