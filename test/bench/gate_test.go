package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/simnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// newGateRig is a cluster whose new Nodes have no taint, since no controller runs to lift it.
func newGateRig(b *testing.B) *rig {
	return newRigWith(b, controlplane.Options{APIServerFlags: []string{"--disable-admission-plugins=TaintNodesByCondition"}})
}

func (r *rig) startGate() *gateproc.Gate {
	identity, err := r.plane.ConfigFor(gateproc.ExtenderUser, "system:masters")
	r.must(err)
	kubeconfig := filepath.Join(r.TempDir(), "kubeconfig")
	r.must(controlplane.WriteKubeconfig(kubeconfig, identity))
	gate, err := gateproc.Start(r.ctx, r.plane, filepath.Join(filepath.Dir(r.binary), "topology-gate"), "--kubeconfig="+kubeconfig)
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

// BenchmarkLargeCluster measures one gate with thousands of waiting pods, and then a burst through each door.
func BenchmarkLargeCluster(b *testing.B) {
	const nodes, podsPerNode, pinnedPerNode, waiting = 5000, 20, 8, 5000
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

	b.Run("waiting", func(b *testing.B) { r.on(b).measureWaiting(names, nodes*podsPerNode, waiting) })
	b.Run("bursts", func(b *testing.B) { r.on(b).measureLargeBursts() })
}

func (r rig) on(b *testing.B) *rig {
	r.B = b
	return &r
}

// measureWaiting has the filter refuse every node for each of many pods.
func (r *rig) measureWaiting(names []string, bound, waiting int) {
	began := time.Now()
	gate := r.startGate()
	ready := time.Since(began)
	progress("ready after %s, in %.0f MiB", ready, r.usageOf(gate.PID()).peakRSS)
	r.must(r.plane.CreateNamespace(r.ctx, "waiting"))
	var took durations
	for i := range waiting {
		pod := dressed(simkubelet.GuaranteedPod(fmt.Sprint("waiting-", i), "70", fmt.Sprint(1000+i, "Mi")))
		pod.Namespace, pod.UID, pod.Spec.SchedulerName = "waiting", "", "none"
		pod, err := r.plane.Pods(pod.Namespace).Create(r.ctx, pod, metav1.CreateOptions{})
		r.must(err)
		body, err := json.Marshal(extenderv1.ExtenderArgs{Pod: pod, NodeNames: &names})
		r.must(err)
		began := time.Now()
		_, _, err = gate.Request(r.ctx, http.MethodPost, "http://"+gate.ExtenderAddress+"/filter", body)
		took = append(took, time.Since(began))
		r.must(err)
	}
	refused := gate.Metric(r.ctx, `topology_gate_verdicts_total{verb="filter",verdict="noZoneHasRoom"`)
	if counted := gate.Metric(r.ctx, "topology_gate_waiting_pods"); int(refused) != len(names)*waiting || int(counted) != waiting {
		r.Errorf("%.0f verdicts say that no zone has room, and %.0f pods wait", refused, counted)
	}
	peak := r.usageOf(gate.PID()).peakRSS
	results := table{{fmt.Sprintf("Among %d nodes and %d Pods, and %d more that wait", len(names), bound, waiting), "Result", "Target", ""}}
	defer results.print(r.B)
	results.add("Ready after", seconds(ready), "30 s", verdict(ready < 30*time.Second))
	results.add("A filter that refuses every node, median", ms(took.percentile(50)), "", "")
	results.add("Peak RSS", fmt.Sprintf("%.0f MiB", peak), "400 MiB", verdict(peak < 400))
}

// measureLargeBursts times pods until they are bound. These nodes have no kubelet and no exporter.
func (r *rig) measureLargeBursts() {
	results := table{{"Seed", "Scheduler", "Bound", "Took", "Over kube-scheduler", ""}}
	defer results.print(r.B)
	alone := map[int]time.Duration{}
	// scheduler-plugins places nothing here, since the fingerprints of the copied objects match no node's pods.
	placers := slices.DeleteFunc(r.placers(), func(p placer) bool { return p.schedulerName == pluginsScheduler })
	for i, p := range placers {
		stop := p.start()
		for seed := range int(seeds(r.B)) {
			bound, took := r.bindAll(fmt.Sprint("burst-", i, "-", seed), p, fillingSizes(seed))
			alone[seed] = cmp.Or(alone[seed], took)
			over, mark := ratio(took, alone[seed]), ""
			if p.mostSlowdown > 0 {
				mark = verdict(bound == burstPods && over <= 1.5)
			}
			progress("%s bound %d in %s", p.name, bound, took)
			results.add(fmt.Sprint(seed+1), p.name, fmt.Sprint(bound), seconds(took), fmt.Sprintf("%.2f×", over), mark)
		}
		stop()
	}
}

// bindAll gives up after a minute, and deletes its pods again.
func (r *rig) bindAll(namespace string, p placer, sizes []int) (bound int, took time.Duration) {
	r.must(r.plane.CreateNamespace(r.ctx, namespace))
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	bindings := make(chan struct{}, len(sizes)+1)
	seen := sets.New[string]()
	r.must(simnode.FollowPods(ctx, r.plane.Client, namespace, func(pod *corev1.Pod) {
		if pod.Spec.NodeName != "" && !seen.Has(pod.Name) {
			seen.Insert(pod.Name)
			bindings <- struct{}{}
		}
	}))
	create := func(pod *corev1.Pod) error {
		pod.Namespace, pod.UID, pod.Spec.SchedulerName = namespace, "", p.schedulerName
		_, err := r.plane.Pods(namespace).Create(r.ctx, pod, metav1.CreateOptions{})
		return err
	}
	// The clock starts once the scheduler has placed a first pod.
	r.must(create(simkubelet.BurstablePod("first")))
	select {
	case <-bindings:
	case <-time.After(5 * time.Minute):
		r.Fatal(p.name, " places no pod")
	}
	began := time.Now()
	r.createMany(len(sizes), func(i int) error {
		return create(simkubelet.GuaranteedPod(fmt.Sprint("pod-", i), fmt.Sprint(sizes[i]), "1Gi"))
	})
	for limit := time.After(time.Minute - time.Since(began)); bound < len(sizes) && limit != nil; {
		select {
		case <-bindings:
			bound++
		case <-limit:
			limit = nil
		}
	}
	took = time.Since(began)
	r.createMany(len(sizes), func(i int) error {
		return r.plane.Pods(namespace).Delete(r.ctx, fmt.Sprint("pod-", i), *metav1.NewDeleteOptions(0))
	})
	return bound, took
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
