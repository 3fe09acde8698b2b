package node

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

func trimYAML(t *testing.T, manifest string) *Pod {
	t.Helper()
	var pod corev1.Pod
	testfiles.Must(t, yaml.UnmarshalStrict([]byte(manifest), &pod))
	return new(TrimPod(&pod))
}

func TestRequestsOfAPod(t *testing.T) {
	cpus := func(count string) string { return "resources: {requests: {cpu: " + count + "}}" }
	for name, c := range map[string]struct {
		manifest string
		milliCPU int64
	}{
		"apps add up":    {"spec: {containers: [{" + cpus("1") + "}, {" + cpus("500m") + "}]}", 1500},
		"a larger init":  {"spec: {initContainers: [{" + cpus("3") + "}], containers: [{" + cpus("1") + "}]}", 3000},
		"a sidecar adds": {"spec: {initContainers: [{restartPolicy: Always, " + cpus("2") + "}], containers: [{" + cpus("1") + "}]}", 3000},
		"an init after a sidecar": {
			"spec: {initContainers: [{restartPolicy: Always, " + cpus("2") + "}, {" + cpus("3") + "}], containers: [{" + cpus("1") + "}]}", 5000,
		},
		"pod-level and overhead": {"spec: {overhead: {cpu: 250m}, " + cpus("4") + ", containers: [{" + cpus("1") + "}]}", 4250},
		"a resize that is pending": {
			"{spec: {containers: [{name: a, " + cpus("1") + "}]}, status: {containerStatuses: [{name: a, allocatedResources: {cpu: 2}}]}}", 2000,
		},
	} {
		want := []Request{{corev1.ResourceCPU, c.milliCPU}, {corev1.ResourcePods, 1}}
		if got := trimYAML(t, c.manifest).Requests(); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestEachKindOfResourceIsKept(t *testing.T) {
	const requests = "{cpu: 2, memory: 1.2Ki, hugepages-2Mi: 2Mi, ephemeral-storage: 5, example.com/nic: 1, kubernetes.io/batch-cpu: 7}"
	c := trimYAML(t, "spec: {containers: [{resources: {requests: "+requests+"}}]}").Containers[0]
	want := []Request{
		{"cpu", 2000}, {"memory", 1229}, {"ephemeral-storage", 5},
		{"hugepages-2Mi", 2 << 20}, {"example.com/nic", 1}, {"kubernetes.io/batch-cpu", 7},
	}
	if diff := cmp.Diff(want, c.Requests()); diff != "" || !c.HasFractionalMemory || len(c.Extended) != 1 {
		t.Errorf("%+v: %s", c, diff)
	}
}

func TestWhatTheManagersPin(t *testing.T) {
	const guaranteed = "status: {qosClass: Guaranteed}\n"
	app := func(cpu string) string {
		return "containers: [{resources: {requests: {cpu: " + cpu + ", memory: 1Gi, example.com/nic: 1}}}]"
	}
	podLevel := guaranteed + "spec: {resources: {requests: {cpu: 2}}, " + app("2") + "}"
	both := Managers{PinsCPUs: true, PinsMemory: true}
	for name, c := range map[string]struct {
		inventory Inventory
		manifest  string
		want      []corev1.ResourceName
	}{
		"Guaranteed":         {Inventory{Managers: both}, guaranteed + "spec: {" + app("2") + "}", []corev1.ResourceName{"cpu", "memory"}},
		"a fraction":         {Inventory{Managers: both}, guaranteed + "spec: {" + app("1500m") + "}", []corev1.ResourceName{"memory"}},
		"Burstable":          {Inventory{Managers: both}, "spec: {" + app("2") + "}", nil},
		"no manager":         {Inventory{}, guaranteed + "spec: {" + app("2") + "}", nil},
		"pod-level, in 1.34": {Inventory{Managers: both, Version: 34}, podLevel, nil},
		"pod-level, in 1.33": {Inventory{Managers: both, Version: 33}, podLevel, []corev1.ResourceName{"cpu", "memory"}},
	} {
		pod := trimYAML(t, c.manifest)
		var got []corev1.ResourceName
		for _, request := range c.inventory.Pinned(pod, pod.Containers[0]) {
			got = append(got, request.Name)
		}
		// Any pod gets its devices.
		if !slices.Equal(got, append(c.want, "example.com/nic")) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestRequiredAlignmentIsRead(t *testing.T) {
	for value, want := range map[string]Pod{
		"true": {RequiresAlignment: true}, "True": {RequiresAlignment: true}, "false": {},
		"yes": {InvalidAlignment: "yes"}, "": {InvalidAlignment: "(empty)"},
	} {
		got := trimYAML(t, "metadata: {annotations: {"+RequireAlignmentAnnotation+": '"+value+"'}}")
		if got.RequiresAlignment != want.RequiresAlignment || got.InvalidAlignment != want.InvalidAlignment {
			t.Errorf("%q: got %t and %q", value, got.RequiresAlignment, got.InvalidAlignment)
		}
	}
}

func TestAStaticPodHasTheKubeletsUID(t *testing.T) {
	pod := trimYAML(t, "metadata: {uid: mirror, annotations: {kubernetes.io/config.mirror: static}}")
	if pod.UID != "static" || pod.Metadata.UID != "mirror" {
		t.Errorf("%+v", pod)
	}
}

func TestRejectedFor(t *testing.T) {
	for status, want := range map[string]string{
		"{phase: Failed, reason: OutOfcpu}":                                      "OutOfcpu",
		"{phase: Failed, reason: NodeAffinity, message: 'Pod was rejected: no'}": "NodeAffinity",
		"{phase: Failed, reason: Evicted}":                                       "",
	} {
		if got := trimYAML(t, "status: "+status).RejectedFor; got != want {
			t.Errorf("%s: got %q", status, got)
		}
	}
}
