package source_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

type amounts map[string]map[corev1.ResourceName]struct{ Allocatable, Available int64 }

func TestCapturesOfARealKubelet(t *testing.T) {
	scenarios, err := os.ReadDir("testdata/captures")
	testfiles.Must(t, err)
	for _, scenario := range scenarios {
		t.Run(scenario.Name(), func(t *testing.T) {
			dir := filepath.Join("testdata/captures", scenario.Name())
			want := testfiles.ReadJSON[struct {
				NeedsCheckpoints bool
				Zones            amounts
			}](t, filepath.Join(dir, "expect.json"))

			report := replay(t, dir, dir)
			if diff := cmp.Diff(want.Zones, amountsOf(report)); diff != "" || report.Warnings != nil {
				t.Errorf("with state files: warnings %q\n%s", report.Warnings, diff)
			}
			report = replay(t, dir, t.TempDir())
			if exact := cmp.Equal(want.Zones, amountsOf(report)); exact == want.NeedsCheckpoints || exact != (report.Warnings == nil) {
				t.Errorf("without state files: exact is %t, with warnings %q", exact, report.Warnings)
			}
		})
	}
}

// replay serves a capture over gRPC, and scans it once.
func replay(t *testing.T, dir, kubeletDir string) *node.Report {
	t.Helper()
	replies := simkubelet.Replies{
		List: new(podresourcesv1.ListPodResourcesResponse), Allocatable: new(podresourcesv1.AllocatableResourcesResponse),
	}
	for file, reply := range map[string]proto.Message{"list.json": replies.List, "allocatable.json": replies.Allocatable} {
		content, err := os.ReadFile(filepath.Join(dir, file))
		testfiles.Must(t, err)
		testfiles.Must(t, protojson.Unmarshal(content, reply))
	}
	kubelet := simkubelet.StartForTest(t, simkubelet.Options{})
	kubelet.SetReplies(&replies)

	pods := kube.State[node.Pod]{Status: kube.Current}
	for _, pod := range testfiles.ReadJSON[corev1.PodList](t, filepath.Join(dir, "pods.json")).Items {
		pods.Items = append(pods.Items, node.TrimPod(&pod))
	}
	slices.SortFunc(pods.Items, func(a, b node.Pod) int { return a.Name.Compare(b.Name) })
	scanner := source.New(source.Options{
		Socket: kubelet.Socket, SysfsRoot: "testdata/sysfs", KubeletDir: kubeletDir,
		Policy: source.PolicySources{Files: kubeletconfig.Files{Main: "testdata/kubelet-config.yaml"}},
	})
	defer scanner.Close()
	reading, err := scanner.Scan(t.Context(), kube.ViewState{Pods: pods})
	testfiles.Must(t, err)
	statement := ledger.New().Update(reading)
	if statement.Incomplete != nil || !statement.CanMatch || scanner.Warnings() != nil {
		t.Fatalf("incomplete: %v; can match: %t; warnings: %q", statement.Incomplete, statement.CanMatch, scanner.Warnings())
	}
	return accounting.Build(statement, accounting.Exclusions{})
}

func amountsOf(report *node.Report) amounts {
	all := amounts{}
	for id, zone := range report.Zones {
		all[nrt.ZoneName(id)] = map[corev1.ResourceName]struct{ Allocatable, Available int64 }{}
		for _, r := range zone.Resources {
			if r.Allocatable > 0 {
				all[nrt.ZoneName(id)][r.Name] = struct{ Allocatable, Available int64 }{r.Allocatable, r.Available}
			}
		}
	}
	return all
}
