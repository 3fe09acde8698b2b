package nodetest

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// ResourceList reads amounts such as "cpu=2 nic=1".
func ResourceList(amounts string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range strings.FieldsSeq(amounts) {
		name, amount, _ := strings.Cut(pair, "=")
		if name == "nic" || name == "dual" || name == "zoneless" {
			name = "example.com/" + name
		}
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

// PodOf reads containers such as "init cpu=2 memory=1Gi; cpu=1 memory=1Gi", and names them from "a" on.
// The pod is Guaranteed unless it starts with "burstable".
func PodOf(containers string) *node.Pod {
	var pod corev1.Pod
	containers, isBurstable := strings.CutPrefix(containers, "burstable")
	if !isBurstable {
		pod.Status.QOSClass = corev1.PodQOSGuaranteed
	}
	for i, text := range strings.Split(containers, "; ") {
		text, isInit := strings.CutPrefix(text, "init")
		text, isSidecar := strings.CutPrefix(text, "sidecar")
		c := corev1.Container{Name: string(rune('a' + i)), Resources: corev1.ResourceRequirements{Requests: ResourceList(text)}}
		if isSidecar {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		if isInit || isSidecar {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, c)
		}
	}
	return new(node.TrimPod(&pod))
}

// Random is the seeded source of a test.
type Random interface{ IntN(n int) int }

// RandomContainers returns an argument for PodOf.
func RandomContainers(random Random) string {
	var containers []string
	for _, role := range [][]string{{""}, {""}, {"", ""}, {"init ", ""}, {"init ", "sidecar ", "", ""}}[random.IntN(5)] {
		size := 1 + random.IntN(4)
		containers = append(containers, fmt.Sprintf("%scpu=%d memory=%dGi nic=%d", role,
			1+random.IntN(3*size), 1+random.IntN(3*size), random.IntN(size+2)/2))
	}
	return strings.Join(containers, "; ")
}

// RandomPod returns a pod of one container that asks for a little of everything.
func RandomPod(random Random, size int) *node.Pod {
	return PodOf(fmt.Sprintf("cpu=%d memory=%dGi hugepages-2Mi=%dMi nic=%d", 1+random.IntN(3*size),
		1+random.IntN(4*size), 256*random.IntN(size+1), random.IntN(size+1)))
}
