package bench

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/sysfs"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// BenchmarkAccounting runs in this process: everything from the kubelet's decoded replies to the object's content.
func BenchmarkAccounting(b *testing.B) {
	b.Run("usual", func(b *testing.B) { benchmarkAccounting(b, usual) })
	b.Run("large", func(b *testing.B) { benchmarkAccounting(b, large) })
}

func benchmarkAccounting(b *testing.B, s size) {
	kubelet, err := simkubelet.New(b.TempDir(), simkubelet.Options{Machine: s.machine()})
	testfiles.Must(b, err)
	testfiles.Must(b, kubelet.RegisterPlugin(nic, s.nics()))
	r := &node.Reading{At: time.Now(), HasPodObjects: true, Policy: node.Policy{Topology: node.SingleNUMANode}}
	r.Machine, err = sysfs.Read(kubelet.Sysfs)
	testfiles.Must(b, err)
	pods := newPodMaker()
	for _, pod := range pods.population(s.pods) {
		testfiles.Must(b, kubelet.Admit(pod))
		if pod.Status = (corev1.PodStatus{Phase: corev1.PodRunning, QOSClass: corev1.PodQOSBurstable}); slices.Contains(pods.holders, pod) {
			pod.Status.QOSClass = corev1.PodQOSGuaranteed
		}
		r.PodObjects = append(r.PodObjects, node.TrimPod(pod))
	}
	slices.SortFunc(r.PodObjects, func(a, b node.Pod) int { return a.Name.Compare(b.Name) })
	rule := fingerprint.Rule{Method: fingerprint.Exclusive, InformerMode: fingerprint.Dedicated, Generation: fingerprint.V035}
	books, replies, profile := ledger.New(), kubelet.Replies(), nrt.Profile{Fingerprint: true, Rule: rule}

	b.ReportAllocs()
	for b.Loop() {
		r.Listed, r.Allocatable = source.FromList(replies.List.PodResources), source.FromAllocatable(replies.Allocatable)
		report := accounting.Build(books.Update(r), accounting.Exclusions{})
		if object := profile.Object(report); !report.CanMatch || len(object.Content.Zones) != s.zones || len(object.Fingerprint.Pods) != len(pods.holders) {
			b.Fatalf("can match: %t; %d zones; %d pods hashed", report.CanMatch, len(object.Content.Zones), len(object.Fingerprint.Pods))
		}
	}
}
