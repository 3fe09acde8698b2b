package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
)

// settle is how long a started exporter gets to open its watches.
const settle = time.Second

func (r *rig) measureAPICost(n *testNode, bytesAmongFew int64, results *table) {
	model := n.objects.Since(0)[0]
	r.createMany(2000, func(i int) error {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("other-", i)}
		other := &corev1.Node{ObjectMeta: meta}
		// A real Node is mostly its list of images.
		for image := range 50 {
			other.Status.Images = append(other.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprint("example.com/image-", image, "@sha256:", strings.Repeat("0", 64))}})
		}
		if _, err := r.plane.Nodes().Create(r.ctx, other, metav1.CreateOptions{}); err != nil || i >= 1000 {
			return err
		}
		object := model.DeepCopy()
		object.ObjectMeta = meta
		_, err := r.plane.Topologies().Create(r.ctx, object, metav1.CreateOptions{})
		return err
	})

	// The 2% is for framing, and for resource versions that have grown longer.
	bytes := r.bytesToStart(n)
	result := fmt.Sprintf("%.0f kB, against %.0f kB", float64(bytes)/1000, float64(bytesAmongFew)/1000)
	results.add("Bytes from the API server to start, among 2,000 Nodes", result, "the same as among 2", verdict(float64(bytes) <= 1.02*float64(bytesAmongFew)))
	requests := r.idleRequests(n)
	results.add("API requests in ten idle polls, among 1,000 objects", fmt.Sprint(requests), "0, heartbeats aside", verdict(requests == 0))
}

// bytesToStart counts what the API server sends to an exporter whose node has no object yet, and leaves it with none.
func (r *rig) bytesToStart(n *testNode) int64 {
	proxy, next := r.newProxy(), n.objects.Len()
	exporter := r.startExporter(n, proxy.Config)
	n.awaitNumbers(next)
	time.Sleep(settle)
	bytes, _ := proxy.Bytes()
	exporter.stop()
	r.must(r.plane.Topologies().Delete(r.ctx, n.Name, metav1.DeleteOptions{}))
	return bytes
}

func (r *rig) idleRequests(n *testNode) int {
	proxy, next := r.newProxy(), n.objects.Len()
	exporter := r.startExporter(n, proxy.Config, "--sleep-interval=1s")
	defer exporter.stop()
	n.awaitNumbers(next)
	time.Sleep(settle)

	before, polled := len(proxy.Requests()), n.Kubelet.Calls().List
	for n.Kubelet.Calls().List < polled+10 {
		time.Sleep(100 * time.Millisecond)
		r.must(r.ctx.Err())
	}
	// A heartbeat counts the objects. Its write, at most once in hundreds of such runs, is not told apart.
	return len(slices.DeleteFunc(proxy.Requests()[before:], func(request faultproxy.Request) bool { return request.Query.Get("limit") == "1" }))
}
