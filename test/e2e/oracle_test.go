//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/cpuset"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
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
	// options has those of the CPU manager, and the last two of the names below.
	options []string
}

const (
	wholeCores    = "full-pcpus-only"
	acrossZones   = "distribute-cpus-across-numa"
	acrossCores   = "distribute-cpus-across-cores"
	bySocket      = "align-by-socket"
	byCache       = "prefer-align-cpus-by-uncorecache"
	strict        = "strict-cpu-reservation"
	preferClosest = "prefer-closest-numa-nodes"
	// cpusOnly is no option. It turns the memory manager off, which under restricted refuses most CPUs that span zones.
	cpusOnly = "no-memory-manager"
)

func kubeletSetups(t *testing.T) (setups []kubeletSetup) {
	add := func(policy, scope string, options ...string) {
		setups = append(setups, kubeletSetup{policy, scope, options})
	}
	if *zoneCount == 2 {
		for _, policy := range []string{"single-numa-node", "restricted", "best-effort", "none"} {
			add(policy, "container", preferClosest)
			add(policy, "pod", preferClosest)
		}
		add("single-numa-node", "container", wholeCores)
		add("best-effort", "pod", wholeCores)
		return setups
	}
	add("restricted", "container", acrossZones, cpusOnly)
	add("restricted", "container", bySocket, preferClosest, cpusOnly)
	add("best-effort", "container", acrossZones, wholeCores, preferClosest)
	add("best-effort", "pod", bySocket, acrossZones)
	add("single-numa-node", "container")
	if kubeletBefore(t, "1.32") {
		return setups
	}
	add("none", "container", acrossZones, strict)
	add("restricted", "pod", bySocket, wholeCores)
	add("restricted", "container", acrossCores, preferClosest, cpusOnly)
	add("best-effort", "container", acrossCores, bySocket)
	add("best-effort", "container", byCache, strict)
	add("none", "pod", byCache)
	add("single-numa-node", "pod", byCache, wholeCores)
	return setups
}

// TestOracle is `make oracle`: it offers random pods to the kubelet, and asks fit about each beforehand.
func TestOracle(t *testing.T) {
	if *oracleLength == 0 {
		t.Skip("run it with `make oracle`")
	}
	run(t, "sh", "-ec", `echo '{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "`+neverStarts+`"}, "handler": "absent"}' | kubectl create -f -`)
	o := &offers{random: rand.New(rand.NewPCG(*streamSeed, 0)), outcomes: map[admission.Reason]int{}}
	setups := kubeletSetups(t)
	for _, setup := range setups {
		t.Run(fmt.Sprint(setup), func(t *testing.T) {
			setup.apply(t)
			defer func() {
				o.release(t, len(o.admitted))
				must(t, oracle.Save(tool("e2e/logs/oracle.json.gz"), o.cases))
			}()
			for range *oracleLength / len(setups) {
				o.offer(t, randomPod(o.random, fmt.Sprint("p", len(o.cases)), slices.Contains(setup.options, wholeCores)))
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
	var config struct {
		metav1.TypeMeta
		Gates           map[string]bool   `json:"featureGates"`
		Policy          string            `json:"topologyManagerPolicy"`
		Scope           string            `json:"topologyManagerScope"`
		TopologyOptions map[string]string `json:"topologyManagerPolicyOptions"`
		MemoryPolicy    string            `json:"memoryManagerPolicy"`
		CPUOptions      map[string]string `json:"cpuManagerPolicyOptions"`
	}
	config.TypeMeta = metav1.TypeMeta{APIVersion: "kubelet.config.k8s.io/v1beta1", Kind: "KubeletConfiguration"}
	config.Gates = map[string]bool{"CPUManagerPolicyAlphaOptions": true}
	config.Policy = s.policy
	config.Scope = s.scope
	config.MemoryPolicy = "Static"
	config.TopologyOptions = map[string]string{preferClosest: fmt.Sprint(slices.Contains(s.options, preferClosest))}
	config.CPUOptions = map[string]string{}
	for _, option := range s.options {
		switch option {
		case preferClosest:
		case cpusOnly:
			config.MemoryPolicy = "None"
		default:
			config.CPUOptions[option] = "true"
		}
	}
	dropIn, err := json.Marshal(config)
	must(t, err)
	// A starting kubelet removes the plugins' sockets before it makes its own. A plugin that starts earlier may register twice.
	if pluginRuns {
		killDevicePlugin(t)
	}
	guest(t, fmt.Sprintf(`service stop kubelet
		rm /var/lib/kubelet/cpu_manager_state /var/lib/kubelet/memory_manager_state
		echo '%s' >/etc/kubernetes/kubelet.conf.d/20-oracle.conf
		rm -f /var/lib/kubelet/device-plugins/kubelet.sock
		service start kubelet
		until [ -S /var/lib/kubelet/device-plugins/kubelet.sock ]; do sleep 0.2; done`, dropIn))
	startDevicePlugin(t)
	// Kubelet 1.30 can put the old counts back into the Node before the plugin has registered, so ask the kubelet too.
	must(t, wait.PollUntilContextCancel(deadline(t), time.Second, true, func(context.Context) (bool, error) {
		taken, err := snapshot.Decode(takeOracleSnapshot(t))
		if err != nil {
			return false, err
		}
		served := map[corev1.ResourceName]bool{}
		for _, pool := range taken.Reading.Allocatable.Devices {
			served[pool.Resource] = true
		}
		return len(served) == len(devices.On(*zoneCount)), nil
	}))
}

func takeOracleSnapshot(t *testing.T) []byte {
	return []byte(guest(t, product+" inspect --save - --hostname "+realnode.Name+
		" --kubeconfig /etc/kubernetes/kubelet.conf --kubelet-config-dir /etc/kubernetes/kubelet.conf.d 2>>/var/log/inspect.log"))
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
	c := oracle.Case{Manifest: manifest, Snapshot: takeOracleSnapshot(t)}
	versions := follow[*corev1.Pod](t, node.Pods(workloadNamespace), pod.Name)
	_, err = node.Pods(workloadNamespace).Create(deadline(t), pod, metav1.CreateOptions{})
	must(t, err)
	pod = versions.until("the kubelet's answer", func(pod *corev1.Pod) bool { return pod.Status.StartTime != nil || !isLive(pod) })
	if isLive(pod) {
		c.Given = readKubeletState(t).sharesOf(t, pod.UID)
		o.admitted = append(o.admitted, pod)
		o.refusedInARow = 0
	} else {
		c.Reason = admission.Reason(pod.Status.Reason)
		o.refusedInARow++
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
func randomPod(random *rand.Rand, name string, inCores bool) *corev1.Pod {
	pod := newPod(name)
	pod.Spec.NodeName, pod.Spec.RuntimeClassName, pod.Spec.HostNetwork, pod.Spec.Containers = realnode.Name, new(neverStarts), true, nil
	for i := range pick(random, 0, 0, 0, 1, 1, 2) {
		c := randomContainer(random, fmt.Sprint("init-", i), inCores)
		if random.IntN(3) == 0 {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	}
	for i := range pick(random, 1, 1, 1, 2) {
		pod.Spec.Containers = append(pod.Spec.Containers, randomContainer(random, fmt.Sprint("app-", i), inCores))
	}
	if random.IntN(6) == 0 {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("16Mi")}
	}
	return pod
}

func randomContainer(random *rand.Rand, name string, inCores bool) corev1.Container {
	cpus := []string{"200m", "500m", "1500m", "1", "1", "1", "1", "1", "2", "2", "2", "3", "5"}
	memory := []string{"32Mi", "32Mi", "64Mi", "64Mi", "128Mi", "128Mi", "256Mi", "256Mi", "600Mi", "1Gi", "1900Mi"}
	if inCores {
		cpus = []string{"200m", "500m", "500m", "1", "2", "2", "2", "2", "2", "4"}
	}
	// The options differ most on requests that span zones.
	if *zoneCount == 4 {
		cpus = append(cpus, "2", "3", "4", "6", "6", "8")
		memory = append(memory, "32Mi", "32Mi", "64Mi", "64Mi", "1300Mi", "1300Mi")
	}
	limits := []string{"cpu=" + pick(random, cpus...), "memory=" + pick(random, memory...)}
	if random.IntN(50) == 0 {
		limits[1] = "memory=0.2Gi"
	}
	for _, extra := range []struct {
		oneIn   int
		name    string
		amounts []string
	}{
		{6, "hugepages-2Mi", []string{"16Mi", "64Mi", "96Mi", "160Mi"}},
		{4, devices.NIC, []string{"1", "1", "1", "2", "3"}},
		{10, devices.Dual, []string{"1", "1", "2"}},
		{10, devices.Zoneless, []string{"1", "1", "2"}},
		{30, devices.Stray, []string{"1"}},
	} {
		if extra.name == devices.Stray && *zoneCount < 4 {
			continue
		}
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
			if id >= 0 {
				names = append(names, in(id, "").Zone)
			}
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
				zones = withZones(zones, devices.On(*zoneCount)[string(entry.ResourceName)][id]...)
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
