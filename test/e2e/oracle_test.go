//go:build e2e

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/devices"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/oracle"
)

var oracleLength = flag.Int("offers", 0, "the `number` of pods in TestOracle, which is skipped without it")

// neverStarts is a RuntimeClass that containerd lacks. Its pods are admitted and keep what they got, but cost the
// emulated node no container.
const neverStarts = "never-starts"

// kubeletSetup is one configuration under which pods are offered.
type kubeletSetup struct {
	policy, scope string
	wholeCores    bool
}

func kubeletSetups() (setups []kubeletSetup) {
	for _, policy := range []string{"single-numa-node", "restricted", "best-effort", "none"} {
		setups = append(setups, kubeletSetup{policy, "container", false}, kubeletSetup{policy, "pod", false})
	}
	return append(setups, kubeletSetup{"single-numa-node", "container", true}, kubeletSetup{"best-effort", "pod", true})
}

// TestOracle is `make oracle`: it offers random pods to the kubelet, and asks fit about each beforehand.
func TestOracle(t *testing.T) {
	if *oracleLength == 0 {
		t.Skip("run it with `make oracle`")
	}
	run(t, "sh", "-ec", `echo '{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "`+neverStarts+`"}, "handler": "absent"}' | kubectl create -f -`)
	o := &offers{random: rand.New(rand.NewPCG(*streamSeed, 0)), outcomes: map[admission.Reason]int{}}
	for _, setup := range kubeletSetups() {
		t.Run(fmt.Sprintf("%+v", setup), func(t *testing.T) {
			setup.apply(t)
			defer func() {
				o.release(t, len(o.admitted))
				must(t, oracle.Save(tool("e2e/logs/oracle.json.gz"), o.cases))
			}()
			for range *oracleLength / len(kubeletSetups()) {
				o.offer(t, randomPod(o.random, fmt.Sprint("p", len(o.cases)), setup.wholeCores))
			}
		})
	}
	refused := len(o.cases) - o.outcomes[""]
	t.Logf("%d pods, seed %d: %d refused, by reason %v", len(o.cases), *streamSeed, refused, o.outcomes)
	t.Logf("fit disagreed on %d, and called %d uncertain", o.disagreements, o.uncertain)
	if refused*3 < len(o.cases) {
		t.Error("less than a third were refused")
	}
}

// apply restarts the kubelet, whose node must be empty. The CPU manager starts afresh, since it can leak CPUs.
func (s kubeletSetup) apply(t *testing.T) {
	guest(t, fmt.Sprintf(`service stop kubelet
		rm /var/lib/kubelet/cpu_manager_state
		echo '{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "topologyManagerPolicy": %q,
			"topologyManagerScope": %q, "cpuManagerPolicyOptions": {"full-pcpus-only": "%t"}}' >/etc/kubernetes/kubelet.conf.d/20-oracle.conf
		service start kubelet`, s.policy, s.scope, s.wholeCores))
	awaitNodeDevices(t, false)
	startDevicePlugin(t)
}

// offers is the pods so far.
type offers struct {
	random                   *rand.Rand
	cases                    []oracle.Case
	outcomes                 map[admission.Reason]int
	disagreements, uncertain int
	// admitted are on the node now.
	admitted      []*corev1.Pod
	refusedInARow int
}

func (o *offers) offer(t *testing.T, pod *corev1.Pod) {
	manifest, err := json.Marshal(pod)
	must(t, err)
	c := oracle.Case{Manifest: manifest, Snapshot: []byte(guest(t, product+" inspect --save - --hostname "+realnode.Name+
		" --kubeconfig /etc/kubernetes/kubelet.conf --kubelet-config-dir /etc/kubernetes/kubelet.conf.d 2>>/var/log/inspect.log"))}
	versions := follow[*corev1.Pod](t, node.Pods(workloadNamespace), pod.Name)
	_, err = node.Pods(workloadNamespace).Create(deadline(t), pod, metav1.CreateOptions{})
	must(t, err)
	pod = versions.until("the kubelet's answer", func(pod *corev1.Pod) bool { return pod.Status.StartTime != nil || !isLive(pod) })
	if isLive(pod) {
		c.Given, o.admitted, o.refusedInARow = readKubeletState(t).sharesOf(t, pod.UID), append(o.admitted, pod), 0
	} else {
		c.Reason, o.refusedInARow = admission.Reason(pod.Status.Reason), o.refusedInARow+1
		must(t, node.Pods(workloadNamespace).Delete(deadline(t), pod.Name, metav1.DeleteOptions{}))
	}

	o.cases = append(o.cases, c)
	o.outcomes[c.Reason]++
	switch result, err := c.Ask(); {
	case err != nil:
		o.disagreements++
		t.Errorf("%s: %v\n%s", pod.Name, err, pod.Status.Message)
	case result.Verdict == admission.Uncertain:
		o.uncertain++
	}
	if o.refusedInARow >= 2 {
		o.release(t, (len(o.admitted)+1)/2)
	}
}

// release deletes some of the admitted pods, picked at random.
func (o *offers) release(t *testing.T, count int) {
	o.random.Shuffle(len(o.admitted), func(i, j int) { o.admitted[i], o.admitted[j] = o.admitted[j], o.admitted[i] })
	if count > 0 {
		deletePods(t, o.admitted[:count]...)
	}
	o.admitted, o.refusedInARow = o.admitted[count:], 0
}

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

// randomPod names its node, so that no scheduler spares the kubelet a pod that does not fit.
func randomPod(random *rand.Rand, name string, wholeCores bool) *corev1.Pod {
	pod := newPod(name)
	pod.Spec.NodeName, pod.Spec.RuntimeClassName, pod.Spec.HostNetwork, pod.Spec.Containers = realnode.Name, new(neverStarts), true, nil
	for i := range pick(random, 0, 0, 0, 1, 1, 2) {
		c := randomContainer(random, fmt.Sprint("init-", i), wholeCores)
		if random.IntN(3) == 0 {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	}
	for i := range pick(random, 1, 1, 1, 2) {
		pod.Spec.Containers = append(pod.Spec.Containers, randomContainer(random, fmt.Sprint("app-", i), wholeCores))
	}
	if random.IntN(6) == 0 {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("16Mi")}
	}
	return pod
}

func randomContainer(random *rand.Rand, name string, wholeCores bool) corev1.Container {
	cpus := []string{"200m", "500m", "1500m", "1", "1", "1", "1", "1", "2", "2", "2", "3", "5"}
	if wholeCores {
		cpus = []string{"200m", "500m", "500m", "1", "2", "2", "2", "2", "2", "4"}
	}
	limits := []string{"cpu=" + pick(random, cpus...), "memory=" + pick(random, "32Mi", "32Mi", "64Mi", "64Mi", "128Mi", "128Mi", "256Mi", "256Mi", "600Mi", "1Gi", "1900Mi")}
	for _, extra := range []struct {
		oneIn   int
		name    string
		amounts []string
	}{
		{6, "hugepages-2Mi", []string{"16Mi", "64Mi", "96Mi", "160Mi"}},
		{4, devices.NIC, []string{"1", "1", "1", "2", "3"}},
		{10, devices.Dual, []string{"1", "1", "2"}},
		{10, devices.Zoneless, []string{"1", "1", "2"}},
	} {
		if random.IntN(extra.oneIn) == 0 {
			limits = append(limits, extra.name+"="+pick(random, extra.amounts...))
		}
	}
	return container(name, limits...)
}

// sharesOf returns what each container of a pod holds.
func (s kubeletState) sharesOf(t *testing.T, uid types.UID) map[string]oracle.Share {
	shares := map[string]oracle.Share{}
	change := func(container string, apply func(*oracle.Share)) {
		share := shares[container]
		apply(&share)
		shares[container] = share
	}
	withZones := func(names []string, ids ...int64) []string {
		for _, id := range ids {
			names = append(names, in(id, "").Zone)
		}
		slices.Sort(names)
		return slices.Compact(names)
	}
	for container, list := range s.cpu.Entries[uid] {
		cpus, err := cpuset.Parse(list)
		must(t, err)
		change(container, func(share *oracle.Share) { share.CPUs = cpus.List() })
	}
	for container, blocks := range s.memory.Entries[uid] {
		for _, block := range blocks {
			change(container, func(share *oracle.Share) { share.MemoryZones = withZones(share.MemoryZones, block.NUMAAffinity...) })
		}
	}
	for _, entry := range s.devices.Data.PodDeviceEntries {
		if entry.PodUID != uid {
			continue
		}
		var zones []string
		for _, ids := range entry.DeviceIDs {
			for _, id := range ids {
				zones = withZones(zones, devices.Zones[string(entry.ResourceName)][id]...)
			}
		}
		change(entry.ContainerName, func(share *oracle.Share) {
			if share.DeviceZones == nil {
				share.DeviceZones = map[corev1.ResourceName][]string{}
			}
			share.DeviceZones[entry.ResourceName] = zones
		})
	}
	return shares
}
