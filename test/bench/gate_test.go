package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// newGateRig is a cluster whose new Nodes have no taint, since no controller runs to lift it.
func newGateRig(b *testing.B) *rig {
	return newRigWith(b, controlplane.Options{APIServerFlags: []string{"--disable-admission-plugins=TaintNodesByCondition"}})
}

func (r *rig) startGate() *gateproc.Gate {
	gate, err := gateproc.Start(r.ctx, r.plane, filepath.Join(filepath.Dir(r.binary), "topology-gate"))
	r.must(err)
	r.Cleanup(gate.Kill)
	return gate
}

// BenchmarkGateWebhook times bindings with and without the webhook, in turns.
func BenchmarkGateWebhook(b *testing.B) {
	const rounds, podsPerRound = 5, 200
	r := newGateRig(b)
	gate := r.startGate()
	made := 0
	bindAll := func() (took durations) {
		pods := make([]*corev1.Pod, podsPerRound)
		r.createMany(len(pods), func(i int) (err error) {
			pod := dressed(simkubelet.BurstablePod(fmt.Sprint("shared-", made+i)))
			pod.UID = ""
			pods[i], err = r.plane.Pods(pod.Namespace).Create(r.ctx, pod, metav1.CreateOptions{})
			return err
		})
		made += len(pods)
		for _, pod := range pods {
			began := time.Now()
			r.must(gateproc.Bind(r.ctx, r.plane.Client, pod, "worker"))
			took = append(took, time.Since(began))
		}
		return took
	}
	var with, without durations
	for range rounds {
		without = append(without, bindAll()...)
		r.must(gate.RegisterWebhook(r.ctx))
		with = append(with, bindAll()...)
		r.must(gate.RemoveWebhook(r.ctx))
	}
	added := with.percentile(50) - without.percentile(50)
	results := table{{"The binding of a pod that can hold nothing", "Median", "p99", "Target", ""}}
	defer results.print(b)
	results.add("Without the webhook", ms(without.percentile(50)), ms(without.percentile(99)), "", "")
	results.add("With it", ms(with.percentile(50)), ms(with.percentile(99)), "", "")
	results.add("Added", ms(added), "", "2 ms", verdict(added < 2*time.Millisecond))
}

// BenchmarkGateFilter asks the filter about every node of a large cluster, with a new size of pod each time.
func BenchmarkGateFilter(b *testing.B) {
	const nodes, podsPerNode, pinnedPerNode, calls = 5000, 20, 8, 300
	r := newGateRig(b)
	model := r.newNode("model", size{zones: 2, cpus: 128, devices: 16})
	for range pinnedPerNode {
		r.must(model.Run(r.ctx, model.nextHolder()))
	}
	r.startExporter(model, r.identity, "--oneshot")
	stored := model.awaitNumbers(0)
	template, err := r.plane.Pods(model.Name).List(r.ctx, metav1.ListOptions{})
	r.must(err)
	names := make([]string, nodes)
	r.createMany(nodes, func(i int) error {
		names[i] = fmt.Sprintf("worker-%04d.zone-a.example.com", i)
		if i%500 == 0 {
			progress("node %d", i)
		}
		return r.cloneNode(names[i], stored.NodeResourceTopology, template.Items, podsPerNode)
	})

	began := time.Now()
	gate := r.startGate()
	ready := time.Since(began)
	var took durations
	passed := 0
	for i := range calls {
		limits := simkubelet.Limits{"cpu": fmt.Sprint(1 + i%70), "memory": fmt.Sprint(1000+i, "Mi"), nic: fmt.Sprint(i % 3)}
		body, err := json.Marshal(extenderv1.ExtenderArgs{Pod: dressed(simkubelet.NewPod("asked", simkubelet.NewContainer("app", limits))), NodeNames: &names})
		r.must(err)
		began := time.Now()
		_, answer, err := gate.Request(r.ctx, http.MethodPost, "http://"+gate.ExtenderAddress+"/filter", body)
		took = append(took, time.Since(began))
		var result extenderv1.ExtenderFilterResult
		r.must(cmp.Or(err, json.Unmarshal(answer, &result)))
		passed += len(*result.NodeNames)
	}
	// A node that cannot be judged would be answered for nothing.
	if judged := gate.Metric(r.ctx, `topology_gate_verdicts_total{verb="filter",verdict="(?:fits|noZoneHasRoom)"`); judged != nodes*calls || passed == 0 || passed == nodes*calls {
		b.Fatalf("%.0f of %d verdicts are the kubelet's, and %d pass", judged, nodes*calls, passed)
	}
	peak := r.usageOf(gate.PID()).peakRSS
	results := table{{fmt.Sprintf("Among %d nodes and %d Pods", nodes, nodes*podsPerNode), "Result", "Target", ""}}
	defer results.print(b)
	results.add("Ready after", ready.Round(100*time.Millisecond).String(), "30s", verdict(ready < 30*time.Second))
	results.add("The filter, median", ms(took.percentile(50)), "", "")
	results.add("Its p99", ms(took.percentile(99)), "50 ms", verdict(took.percentile(99) < 50*time.Millisecond))
	results.add("Peak RSS", fmt.Sprintf("%.0f MiB", peak), "400 MiB", verdict(peak < 400))
}

// cloneNode gives a new Node a copy of an object and of its pinned pods, and fills it up with shared pods.
// The copies pass for mirror pods, which the object knows by the UID in an annotation.
func (r *rig) cloneNode(name string, object *v1alpha2.NodeResourceTopology, pinned []corev1.Pod, pods int) error {
	object = object.DeepCopy()
	object.ObjectMeta = metav1.ObjectMeta{Name: name}
	whole := &corev1.Node{ObjectMeta: object.ObjectMeta}
	whole.Status.Capacity = simkubelet.NewContainer("", simkubelet.Limits{"cpu": "127", "memory": "512Gi", "pods": "110", nic: "16"}).Resources.Limits
	_, nodeErr := r.plane.Nodes().Create(r.ctx, whole, metav1.CreateOptions{})
	_, objectErr := r.plane.Topologies().Create(r.ctx, object, metav1.CreateOptions{})
	err := cmp.Or(nodeErr, objectErr)
	for i := 0; i < pods && err == nil; i++ {
		pod := dressed(simkubelet.BurstablePod(fmt.Sprint(name, "-", i)))
		pod.UID = ""
		pod.Spec.NodeName = name
		if i < len(pinned) {
			pod.Spec.Containers[0].Resources = pinned[i].Spec.Containers[0].Resources
			pod.Annotations[corev1.MirrorPodAnnotationKey] = string(pinned[i].UID)
		}
		_, err = r.plane.Pods(pod.Namespace).Create(r.ctx, pod, metav1.CreateOptions{})
	}
	return err
}
