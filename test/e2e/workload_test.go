//go:build e2e

package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/devices"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
)

const workloadNamespace = "default"

// container has the given limits, each as "name=quantity". Its requests default to them.
func container(name string, limits ...string) corev1.Container {
	c := corev1.Container{Name: name, Image: realnode.WorkloadImage, ImagePullPolicy: corev1.PullNever}
	c.Resources.Limits = corev1.ResourceList{}
	for _, limit := range limits {
		name, quantity, _ := strings.Cut(limit, "=")
		c.Resources.Limits[corev1.ResourceName(name)] = resource.MustParse(quantity)
	}
	return c
}

func newPod(name string, limits ...string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{
			Containers:                    []corev1.Container{container("app", limits...)},
			RestartPolicy:                 corev1.RestartPolicyNever,
			AutomountServiceAccountToken:  new(false),
			TerminationGracePeriodSeconds: new(int64(2)),
		},
	}
}

// largeInitPod keeps all three of zone 0's CPUs, though the kubelet lists one: a whole core for the init container,
// and the reserved CPU's sibling for the app.
func largeInitPod() *corev1.Pod {
	pod := newPod("large-init", "cpu=1", "memory=128Mi")
	setup := container("setup", "cpu=2", "memory=128Mi")
	setup.Command = []string{"true"}
	pod.Spec.InitContainers = []corev1.Container{setup}
	return pod
}

// runPods returns when each pod is Running. They are deleted when the test ends.
func runPods(t *testing.T, pods ...*corev1.Pod) {
	t.Helper()
	for _, pod := range startPods(t, pods...) {
		if pod.Status.Phase != corev1.PodRunning {
			t.Fatalf("pod %s is %s: %s %s", pod.Name, pod.Status.Phase, pod.Status.Reason, pod.Status.Message)
		}
	}
}

// startPods returns the pods once none is Pending.
func startPods(t *testing.T, pods ...*corev1.Pod) (started []*corev1.Pod) {
	t.Helper()
	createPods(t, pods...)
	for _, pod := range pods {
		started = append(started, follow[*corev1.Pod](t, node.Pods(workloadNamespace), pod.Name).until(pod.Name+" to start", func(p *corev1.Pod) bool {
			return p.Status.Phase != corev1.PodPending
		}))
	}
	return started
}

// createPods has them deleted when the test ends.
func createPods(t *testing.T, pods ...*corev1.Pod) {
	t.Helper()
	t.Cleanup(func() { deletePods(t, pods...) })
	for _, pod := range pods {
		_, err := node.Pods(workloadNamespace).Create(deadline(t), pod, metav1.CreateOptions{})
		must(t, err)
	}
}

// deletePods returns when the pods are gone.
func deletePods(t *testing.T, pods ...*corev1.Pod) {
	t.Helper()
	args := []string{"delete", "pod", "--ignore-not-found", "--namespace", workloadNamespace}
	for _, pod := range pods {
		args = append(args, pod.Name)
	}
	kubectl(t, args...)
}

// pluginRuns stays true from one test to the next, since doctor rightly fails on a node whose plugin has ended.
var pluginRuns bool

// startDevicePlugin returns once the Node offers its devices.
func startDevicePlugin(t *testing.T) {
	t.Helper()
	if !pluginRuns {
		guest(t, "service start device-plugin")
		pluginRuns = true
	}
	awaitNodeDevices(t, true)
}

// killDevicePlugin has it started again when the test ends.
func killDevicePlugin(t *testing.T) {
	t.Helper()
	t.Cleanup(func() { startDevicePlugin(t) })
	guest(t, "service stop device-plugin")
	pluginRuns = false
	awaitNodeDevices(t, false)
}

// awaitNodeDevices polls, since a cleanup cannot follow: the test's context has ended.
func awaitNodeDevices(t *testing.T, offered bool) {
	t.Helper()
	must(t, wait.PollUntilContextCancel(deadline(t), 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		n, err := node.Nodes().Get(ctx, realnode.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		for name := range devices.On(*zoneCount) {
			if quantity := n.Status.Allocatable[corev1.ResourceName(name)]; quantity.IsZero() == offered {
				return false, nil
			}
		}
		return true, nil
	}))
}
