package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/oracle"
)

// replay is a recorded admission as a node of its own.
type replay struct {
	oracle.Case
	node   *corev1.Node
	object *v1alpha2.NodeResourceTopology
}

func TestEveryRecordedVerdictThroughEachDoor(t *testing.T) {
	r := newCluster(t)
	cases, err := oracle.Load("../oracle/testdata/kubelet-1.34.json.gz")
	must(t, err)
	replays := make([]replay, len(cases))
	r.each(len(cases), func(ctx context.Context, i int) (err error) {
		replays[i], err = r.populate(ctx, fmt.Sprint("case-", i), cases[i])
		return err
	})
	addNodes := func(r rig) {
		r.each(len(replays), func(ctx context.Context, i int) error {
			_, err := r.Nodes().Create(ctx, replays[i].node, metav1.CreateOptions{})
			return err
		})
	}
	addObjects := func(r rig) {
		r.each(len(replays), func(ctx context.Context, i int) error {
			_, err := r.Topologies().Create(ctx, replays[i].object, metav1.CreateOptions{})
			return err
		})
	}
	addNodes(r)
	addObjects(r)
	r = r.start("--patience=1h")

	for _, scheduler := range []string{ours, stock} {
		if scheduler == stock {
			must(t, r.gate.RegisterWebhook(r.ctx()))
		}
		r.run(scheduler, func(r rig) {
			r.offer(scheduler, replays)
			r.expectVerdicts(replays)
		})
		r.run("late under "+scheduler, func(r rig) {
			must(r.t, r.Topologies().DeleteCollection(r.ctx(), metav1.DeleteOptions{}, metav1.ListOptions{}))
			must(r.t, r.Nodes().DeleteCollection(r.ctx(), metav1.DeleteOptions{}, metav1.ListOptions{}))
			addNodes(r)
			r.offer(scheduler, replays)
			addObjects(r)
			r.expectVerdicts(replays)
		})
	}
}

func (r rig) each(count int, do func(ctx context.Context, i int) error) {
	r.t.Helper()
	group, ctx := errgroup.WithContext(r.ctx())
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	must(r.t, group.Wait())
}

// populate creates the pods of a case's node, and returns the Node and the object that go with them.
func (r rig) populate(ctx context.Context, name string, c oracle.Case) (replay, error) {
	taken, err := snapshot.Decode(c.Snapshot)
	if err != nil {
		return replay{}, err
	}
	var uids []string
	for i, tenant := range taken.Reading.PodObjects {
		if tenant.Finished() {
			continue
		}
		created, err := r.Pods(r.namespace).Create(ctx, standIn(fmt.Sprint(name, "-", i), name, &tenant), metav1.CreateOptions{})
		if err != nil {
			return replay{}, err
		}
		uids = append(uids, string(tenant.UID), string(created.UID))
	}
	// The API server chooses the UIDs, by which the object knows its pods.
	taken, err = snapshot.Decode([]byte(strings.NewReplacer(uids...).Replace(string(c.Snapshot))))
	if err != nil {
		return replay{}, err
	}
	whole := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"case": name}}}
	whole.Status.Capacity = resourceList(taken.Reading.NodeAllocatable)
	whole.Status.NodeInfo.KubeletVersion = "v1.34.3"
	object := taken.Content().Object(metav1.ObjectMeta{Name: name}, nrtupdater.Stamp{})
	object.OwnerReferences = nil
	return replay{c, whole, object}, nil
}

// standIn returns a bound pod of the same class and the same requests in all.
func standIn(name, nodeName string, tenant *node.Pod) *corev1.Pod {
	requests := resourceList(tenant.Requests())
	delete(requests, corev1.ResourcePods)
	limits := requests.DeepCopy()
	if !tenant.Guaranteed {
		delete(limits, corev1.ResourceCPU)
	}
	container := corev1.Container{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: requests, Limits: limits}}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: nodeName, Containers: []corev1.Container{container}}}
}

func resourceList(requests []node.Request) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, request := range requests {
		list[request.Name] = request.Quantity()
	}
	return list
}

// offer creates each case's pod for its own node alone.
func (r rig) offer(scheduler string, replays []replay) {
	r.each(len(replays), func(ctx context.Context, i int) error {
		var pod corev1.Pod
		if err := json.Unmarshal(replays[i].Manifest, &pod); err != nil {
			return err
		}
		pod.ObjectMeta = metav1.ObjectMeta{Name: replays[i].node.Name}
		pod.Spec.NodeName = ""
		pod.Spec.RuntimeClassName = nil
		pod.Spec.SchedulerName = scheduler
		pod.Spec.NodeSelector = replays[i].node.Labels
		_, err := r.Pods(r.namespace).Create(ctx, &pod, metav1.CreateOptions{})
		return err
	})
}

// expectVerdicts returns once each admitted pod is bound, and each refused one has been told that there is no room.
func (r rig) expectVerdicts(replays []replay) {
	r.t.Helper()
	reasons := map[string]admission.Reason{}
	for _, c := range replays {
		reasons[c.node.Name] = c.Reason
	}
	noRoom := regexp.MustCompile(`no zone has room|whole cores|as a whole has no room|Insufficient|Too many pods`)
	var open []string
	byGate := 0
	err := wait.PollUntilContextCancel(r.ctx(), time.Second, false, func(ctx context.Context) (bool, error) {
		pods, err := r.Pods(r.namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		open, byGate = nil, 0
		for _, pod := range pods.Items {
			reason, message := reasons[pod.Name], schedulersMessage(&pod)
			switch isBound := pod.Spec.NodeName != ""; {
			case isBound && reason != "":
				return false, fmt.Errorf("%s is bound, and the kubelet gave %s", pod.Name, reason)
			case !isBound && (reason == "" || !noRoom.MatchString(message)):
				open = append(open, fmt.Sprintf("%s (%s): %s", pod.Name, cmp.Or(reason, "admitted"), message))
			case strings.Contains(message, "topology gate"):
				byGate++
			}
		}
		return len(open) == 0, nil
	})
	if err != nil || byGate == 0 {
		r.t.Fatalf("%v; the gate refused %d pods, and %d are open:\n%s", err, byGate, len(open), strings.Join(open[:min(len(open), 10)], "\n"))
	}
	r.t.Logf("of %d pods, the gate alone kept off %d", len(replays), byGate)
}
