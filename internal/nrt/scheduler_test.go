package nrt

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

func TestKAIGetsOnlyWhatTheKubeletAlignsAndCanHandOut(t *testing.T) {
	r := nodetest.Idle(0, 8)
	r.Allocatable.Memory, r.Policy.Memory = nil, node.MemoryNone
	r.Policy.CPUOptions, r.State.UnleakedCPUs = map[string]string{"full-pcpus-only": "true"}, []int{0, 1, 2, 3, 4, 5}
	r.Allocatable.Devices = nodetest.NICs(0, "dual").Union(nodetest.NICs(8, "dual"))
	nodetest.AddPod(r, "app", running, held{Devices: nodetest.NICs(8, "unhealthy")})

	var got []string
	for _, zone := range (Profile{Scheduler: KAI}).Object(reportOf(r)).Content.Zones {
		for _, resource := range zone.Resources {
			got = append(got, fmt.Sprint(zone.Name, " ", resource.Name, " ", &resource.Available, "/", &resource.Allocatable))
		}
		if len(zone.Resources) == 0 {
			t.Errorf("%s is a filler", zone.Name)
		}
	}
	if diff := cmp.Diff([]string{"node-0 cpu 2/2", "node-0 example.com/nic 1/1", "node-8 cpu 2/2", "node-8 example.com/nic 1/2"},
		got); diff != "" {
		t.Error(diff)
	}
}

func TestKAIsAllocatableLacksWhatNoAnnotationCanShow(t *testing.T) {
	r := nodetest.Idle(0, 1)
	nodetest.AddPod(r, "app", running, held{CPUs: []int{4}})
	nodetest.AddPod(r, "static", running, held{CPUs: []int{5, 6}, Memory: nodetest.Memory(nodetest.Gi, 1)})
	r.PodObjects = r.PodObjects[:1]
	allocatable := func() string {
		resources := (Profile{Scheduler: KAI}).Object(reportOf(r)).Content.Zones[1].Resources
		return fmt.Sprint(resources[0].Allocatable.Value(), resources[1].Allocatable.Value()/nodetest.Gi)
	}
	if got := allocatable(); got != "2 7" {
		t.Errorf("beside a pod with no object: %s", got)
	}
	r.HasPodObjects, r.PodObjects = false, nil
	if got := allocatable(); got != "4 8" {
		t.Errorf("where Pods may not be listed, another agent annotates them: %s", got)
	}
}

func TestAnnotationsOfAPodInDoubtAreNeverCutDown(t *testing.T) {
	r := nodetest.Idle(0, 1)
	pod, _ := nodetest.AddPod(r, "app", running, held{CPUs: []int{1, 4, 5}})
	report := reportOf(r)
	report.Pods[0].Doubt = node.NotInStateFiles
	for present, want := range map[node.Annotations]node.Annotations{
		{}: {Placement: `[{"zone":"node-0","amount":{"cpu":"1"}},{"zone":"node-1","amount":{"cpu":"2"}}]`, MemoryGroups: "null"},
		{
			Placement: `[{"zone":"node-0","amount":{"cpu":"3","memory":"1Ki"}},{"zone":"node-1","amount":{"cpu":"1"}},` +
				`{"zone":"node-7","amount":{"cpu":"1"}}]`,
			MemoryGroups: "[]",
		}: {
			Placement: `[{"zone":"node-0","amount":{"cpu":"3","memory":"1024"}},{"zone":"node-1","amount":{"cpu":"2"}}]`, MemoryGroups: "[]",
		},
	} {
		pod.Metadata.Annotations = present
		if diff := cmp.Diff(want, Annotations(report, report.Pods[0])); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAnnotations(t *testing.T) {
	r := nodetest.Idle(0, 1)
	r.Allocatable.Devices = nodetest.NICs(0, "dual").Union(nodetest.NICs(1, "dual"))
	nodetest.AddPod(r, "bound", corev1.PodPending, held{CPUs: []int{7}})
	burstable, _ := nodetest.AddPod(r, "burstable", running, held{})
	burstable.Guaranteed = false
	nodetest.AddPod(r, "finished", corev1.PodFailed, held{CPUs: []int{6}})
	nodetest.AddPod(r, "init", running, held{CPUs: []int{1}, Memory: nodetest.Memory(nodetest.Gi, 0)})
	nodetest.AddPod(r, "nothing", running, held{Devices: nodetest.NICs(node.NoZone, "x")})
	nodetest.AddPod(r, "spanning", running, held{
		Memory: nodetest.Memory(9*nodetest.Gi, 0, 1), Devices: r.Allocatable.Devices,
	}, held{CPUs: []int{4, 5}, Memory: nodetest.Memory(0, 1)})
	r.State.Pods = map[types.UID][]node.ContainerResources{"init": {{Name: "setup", Resources: held{CPUs: []int{1, 2, 3}}}}}

	report, got := reportOf(r), map[string]node.Annotations{}
	for _, pod := range report.Pods {
		got[pod.Name.Name] = Annotations(report, pod)
	}
	if diff := cmp.Diff(map[string]node.Annotations{
		"bound": {}, "burstable": {}, "finished": {},
		"init": {
			Placement:    `[{"zone":"node-0","amount":{"cpu":"3","memory":"1073741824"}}]`,
			MemoryGroups: `[{"memoryNodes":["node-0"],"amount":{"memory":"1073741824"}}]`,
		},
		"nothing": {MemoryGroups: "[]"},
		"spanning": {
			Placement: `[{"zone":"node-0","amount":{"example.com/nic":"1","memory":"7516192768"}},` +
				`{"zone":"node-1","amount":{"cpu":"2","example.com/nic":"1","memory":"2147483648"}}]`,
			MemoryGroups: `[{"memoryNodes":["node-0","node-1"],"amount":{"memory":"9663676416"}},` +
				`{"memoryNodes":["node-1"],"amount":{"memory":"0"}}]`,
		},
	}, got); diff != "" {
		t.Error(diff)
	}
}
