package integration

import (
	"strings"
	"testing"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

func TestFingerprintFollowsTheSchedulersSettings(t *testing.T) {
	t.Parallel()
	for flags, hashed := range map[string]string{
		"--pods-fingerprint":               "guaranteed fractional finished no-topology",
		"--scheduler-informer-mode=Shared": "guaranteed fractional no-topology",
		"--scheduler-generation=master":    "guaranteed fractional finished",
		"--pods-fingerprint-method=all":    "guaranteed fractional finished no-topology burstable",
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, setup{})
			must(t, n.Kubelet.RegisterPlugin("example.com/x", []simkubelet.Device{{ID: "x"}}))
			pods := map[string]*corev1.Pod{}
			for _, pod := range []*corev1.Pod{
				simkubelet.GuaranteedPod("guaranteed", "2", "1Gi"),
				simkubelet.GuaranteedPod("fractional", "500m", "1Gi"),
				simkubelet.GuaranteedPod("finished", "1", "1Gi"),
				simkubelet.NewPod("no-topology", simkubelet.NewContainer("app", simkubelet.Limits{"example.com/x": "1"})),
				simkubelet.BurstablePod("burstable"),
			} {
				pods[pod.Name] = n.run(pod)
			}
			must(t, n.Complete(bounded(t), pods["finished"]))
			pending := simkubelet.GuaranteedPod("pending", "1", "1Gi")
			must(t, n.Bind(bounded(t), pending))
			must(t, n.Kubelet.Admit(pending))

			var want []*corev1.Pod
			for name := range strings.FieldsSeq(hashed) {
				want = append(want, pods[name])
			}
			n.start(flags)
			n.awaitTruth(want...)
		})
	}
}

func TestFingerprintCanBeSwitchedOff(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	n.runApp("app")
	n.start("--pods-fingerprint=false", "--add-nrt-owner=false")
	v := n.await("the numbers", func(v nrtwatch.Version) bool { return v.Offers(n.Kubelet.Available()) })
	if v.Attribute(podfingerprint.Attribute)+v.Attribute(podfingerprint.AttributeMethod)+v.Annotations[podfingerprint.Annotation] != "" {
		t.Errorf("a fingerprint is published: %v, %v", v.Attributes, v.Annotations)
	}
	if len(v.OwnerReferences) > 0 {
		t.Errorf("an owner is published: %v", v.OwnerReferences)
	}
}
