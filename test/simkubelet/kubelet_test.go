package simkubelet_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

func newKubelet(t *testing.T, options simkubelet.Options) *simkubelet.Kubelet {
	t.Helper()
	kubelet, err := simkubelet.New(t.TempDir(), options)
	must(t, err)
	return kubelet
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestInitContainerIsWithheldButNotListed(t *testing.T) {
	kubelet := newKubelet(t, simkubelet.Options{})
	pod := simkubelet.GuaranteedPod("init-larger", "1", "1Gi")
	pod.Spec.InitContainers = []corev1.Container{simkubelet.NewContainer("setup", simkubelet.Limits{"cpu": "3", "memory": "3Gi"})}
	must(t, kubelet.Admit(pod))

	if containers := kubelet.Replies().List.PodResources[0].Containers; len(containers) != 1 || len(containers[0].CpuIds) != 1 {
		t.Errorf("List shows %v, want only the app with one CPU", containers)
	}
	state, err := os.ReadFile(filepath.Join(kubelet.Dir, "cpu_manager_state"))
	must(t, err)
	if want := `{"app":"1","setup":"1-3"}`; !strings.Contains(string(state), want) {
		t.Errorf("the state file is %s, want it to hold %s", state, want)
	}
	if free := kubelet.Available()[0]; free["cpu"] != 0 || free["memory"] != 5*simkubelet.Gi {
		t.Errorf("during init, zone 0 has %v free, want no CPU and 5Gi", free)
	}
	must(t, kubelet.StartApp(pod))
	if free := kubelet.Available()[0]; free["cpu"] != 0 || free["memory"] != 7*simkubelet.Gi {
		t.Errorf("after init, zone 0 has %v free, want no CPU and 7Gi", free)
	}
}

func TestOnlySingleNUMANodeRejectsASpanningPod(t *testing.T) {
	pod := simkubelet.GuaranteedPod("big", "5", "9Gi")
	if err := newKubelet(t, simkubelet.Options{}).Admit(pod); !errors.Is(err, simkubelet.ErrTopologyAffinity) {
		t.Errorf("single-numa-node answered %v", err)
	}
	kubelet := newKubelet(t, simkubelet.Options{Config: simkubelet.Config{TopologyPolicy: simkubelet.Restricted}})
	must(t, kubelet.Admit(pod))
	if free := kubelet.Available(); free[0]["memory"] != 0 || free[1]["memory"] != 7*simkubelet.Gi || free[1]["cpu"] != 2 {
		t.Errorf("free: %v, want zone 0 full, and 2 CPUs and 7Gi in zone 1", free)
	}
}

func TestListIsTornDuringAdmission(t *testing.T) {
	kubelet := newKubelet(t, simkubelet.Options{})
	admission, err := kubelet.BeginAdmission(simkubelet.GuaranteedPod("app", "2", "1Gi"))
	must(t, err)
	for _, want := range []struct {
		stage        simkubelet.Stage
		cpus, blocks int
	}{{simkubelet.CPUStateWritten, 0, 0}, {simkubelet.MemoryStateWritten, 2, 0}, {simkubelet.Admitted, 2, 1}} {
		must(t, admission.Through(want.stage))
		if got := kubelet.Replies().List.PodResources[0].Containers[0]; len(got.CpuIds) != want.cpus || len(got.Memory) != want.blocks {
			t.Errorf("List shows %v, want %+v", got, want)
		}
	}
}
