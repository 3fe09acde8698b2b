package sysfs

import (
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

const nodeDir = "devices/system/node/node"

// quirks has sparse ids whose names sort wrongly, a NUL, an offline CPU, a zone with neither CPUs nor
// a hugepages directory, an empty pool, and two kinds of core.
var quirks = testfiles.Tree{
	"devices/system/cpu/online":                              "0-2,4\n\x00",
	"devices/system/node/possible":                           "0-255\n",
	nodeDir + "2/cpulist":                                    "0-3\n\x00",
	nodeDir + "2/meminfo":                                    "\nNode 2 MemTotal:   1024 kB\nNode 2 MemFree: 1 kB\n",
	nodeDir + "2/distance":                                   "10 40\n",
	nodeDir + "2/hugepages/hugepages-64kB/nr_hugepages":      "3\n",
	nodeDir + "2/hugepages/hugepages-1048576kB/nr_hugepages": "0\n",
	nodeDir + "10/cpulist":                                   "\n",
	nodeDir + "10/meminfo":                                   "Node 10 MemTotal: 2048 kB\n",
	nodeDir + "10/distance":                                  "41 10\n",
	"devices/cpu_core/cpus":                                  "0-1\n",
	"devices/cpu_atom/cpus":                                  "2,4\n",
	"devices/cpu_other/type":                                 "7\n",
}

func TestReadCopesWithQuirks(t *testing.T) {
	got, err := Read(quirks.Write(t))
	testfiles.Must(t, err)
	want := node.Machine{
		Zones: []node.Zone{
			{ID: 2, CPUs: []int{0, 1, 2}, MemoryBytes: 1 << 20, HugePages: []node.HugePages{{PageBytes: 64 << 10, Count: 3}},
				Distances: []int64{10, 40}},
			{ID: 10, MemoryBytes: 2 << 20, Distances: []int64{41, 10}},
		},
		CoreKinds: []node.CoreKind{{Name: "cpu_atom", CPUs: []int{2, 4}}, {Name: "cpu_core", CPUs: []int{0, 1}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestKernelWithoutNUMAIsOneZone(t *testing.T) {
	got, err := Read(testfiles.Tree{
		"devices/system/cpu/online": "0-1\n", "kernel/mm/hugepages/hugepages-2048kB/nr_hugepages": "4\n",
	}.Write(t))
	testfiles.Must(t, err)
	want := []node.Zone{{CPUs: []int{0, 1}, HugePages: []node.HugePages{{PageBytes: 2 << 20, Count: 4}}, Distances: []int64{10}}}
	if diff := cmp.Diff(want, got.Zones, cmpopts.IgnoreFields(node.Zone{}, "MemoryBytes")); diff != "" {
		t.Fatal(diff)
	}
	if got.Zones[0].MemoryBytes < 64<<20 {
		t.Errorf("the host has %d bytes of memory", got.Zones[0].MemoryBytes)
	}
}

func TestReadNamesTheBadFile(t *testing.T) {
	for file, bad := range map[string]struct{ content, cause string }{
		"2/cpulist":  {"0-4000000000", "limit"},
		"2/meminfo":  {"Node 2 MemFree: 1 kB", "no MemTotal"},
		"10/meminfo": {"Node 10 MemTotal: 9223372036854775807 kB", "not a count"},
		"2/distance": {"10", "1 columns for 2 zones"},
		"2/hugepages/hugepages-64kB/nr_hugepages": {"-1", "not a count"},
	} {
		tree := maps.Clone(quirks)
		tree[nodeDir+file] = bad.content
		_, err := Read(tree.Write(t))
		testfiles.Refused(t, err, "node"+file, bad.cause)
	}
	_, err := Read(t.TempDir())
	testfiles.Refused(t, err, "devices/system/cpu/online")
}

func TestRealMachines(t *testing.T) {
	type zone struct {
		ID          int
		CPUs        string
		MemoryBytes int64
		HugePages   map[int64]int64
		Distances   map[int]int64
	}
	archives, _ := filepath.Glob(filepath.Join(testfiles.Corpus(t, "sysfs"), "*.tar.gz"))
	if len(archives) == 0 {
		t.Fatal("the corpus has no machines")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			root := t.TempDir()
			testfiles.Must(t, exec.CommandContext(t.Context(), "tar", "-xzf", archive, "-C", root).Run())
			machine, err := Read(root)
			testfiles.Must(t, err)
			var got []zone
			for _, z := range machine.Zones {
				read := zone{z.ID, cpulist.Format(z.CPUs), z.MemoryBytes, map[int64]int64{}, map[int]int64{}}
				for _, pool := range z.HugePages {
					read.HugePages[pool.PageBytes>>10] = pool.Count
				}
				for i, distance := range z.Distances {
					read.Distances[machine.Zones[i].ID] = distance
				}
				got = append(got, read)
			}
			want := testfiles.ReadJSON[struct{ Zones []zone }](t, strings.TrimSuffix(archive, ".tar.gz")+".expect.json").Zones
			for _, z := range want {
				maps.DeleteFunc(z.HugePages, func(_, pages int64) bool { return pages == 0 })
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func FuzzAmountsAreNeverNegative(f *testing.F) {
	for _, seed := range []string{"Node 0 MemTotal: 12 kB", "MemTotal: -1 kB", "MemTotal: 9223372036854775807 kB", "10 21", "10 -1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		amounts, _ := parseDistances(content)
		total, _ := parseMemTotal(content)
		for _, amount := range append(amounts, total) {
			if amount < 0 {
				t.Fatalf("%q gives %d", content, amount)
			}
		}
	})
}
