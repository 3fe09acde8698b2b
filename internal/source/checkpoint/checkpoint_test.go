package checkpoint

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

var files = testfiles.Tree{
	string(node.CPUFile): `{"policyName":"static","entries":{"uid":{"app":"1","setup":"1-3"}},"newField":[1]}`,
	string(node.MemoryFile): `{"policyName":"Static","entries":{"uid":{"setup":[
		{"numaAffinity":[1,0],"type":"memory","size":5},{"numaAffinity":[0],"type":"hugepages-2Mi","size":0}]}}}`,
	string(node.DeviceFile): `{"Data":{"PodDeviceEntries":[
		{"PodUID":"uid","ContainerName":"setup","ResourceName":"example.com/nic","DeviceIDs":{"1":["b"],"-1":["a"]},"AllocResp":"c2VjcmV0"}]}}`,
}

func TestReadJoinsTheThreeFiles(t *testing.T) {
	state := Read(files.Write(t))
	want := []node.ContainerResources{
		{Name: "app", Resources: node.Resources{CPUs: []int{1}}},
		{Name: "setup", Resources: node.Resources{
			CPUs:    []int{1, 2, 3},
			Memory:  []node.MemoryBlock{{Resource: "memory", Bytes: 5, Zones: []int{0, 1}}},
			Devices: []node.Device{{Resource: "example.com/nic", ID: "a", Zone: node.NoZone}, {Resource: "example.com/nic", ID: "b", Zone: 1}},
		}},
	}
	if diff := cmp.Diff(want, state.Pods["uid"]); diff != "" || len(state.Read) != 3 || state.Problems != nil {
		t.Errorf("read %v, problems %v\n%s", state.Read, state.Problems, diff)
	}
}

func TestBadFileCostsOnlyItself(t *testing.T) {
	var wide strings.Builder
	for i := range 5 {
		fmt.Fprintf(&wide, `"c%d":"0-65535",`, i)
	}
	for content, cause := range map[string]string{
		`{"policyName":"static","entr`:                                            "unexpected end",
		`{"data":"a later format"}`:                                               "unknown format",
		`{"policyName":"static","entries":{"uid":{"app":"0-4000000000"}}}`:        "limit of id",
		`{"policyName":"static","entries":{"uid":{` + wide.String() + `"z":""}}}`: "limit of 262144 CPUs",
		strings.Repeat(" ", 5<<20):                                                "limit of 4 MiB",
	} {
		tree := maps.Clone(files)
		tree[string(node.CPUFile)] = content
		state := Read(tree.Write(t))
		if len(state.Problems) != 1 || !strings.Contains(state.Problems[0], cause) || !strings.Contains(state.Problems[0], string(node.CPUFile)) {
			t.Errorf("problems %q, want one with %q", state.Problems, cause)
		}
		if state.Has(node.CPUFile) || !state.Has(node.MemoryFile) || !state.Has(node.DeviceFile) {
			t.Errorf("read %v", state.Read)
		}
	}
}

func TestMissingFilesAreNoProblem(t *testing.T) {
	if state := Read(t.TempDir()); state.Problems != nil || state.Read != nil {
		t.Errorf("%+v", state)
	}
}

func FuzzEntriesAreSane(f *testing.F) {
	for _, content := range files {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, parse := range []func([]byte) (entries, error){parseCPUState, parseMemoryState, parseDeviceState} {
			parsed, _ := parse(content)
			for _, containers := range parsed {
				for _, held := range containers {
					if n := len(held.CPUs); n > 0 && (held.CPUs[0] < 0 || held.CPUs[n-1] > cpulist.MaxID) {
						t.Fatalf("CPUs %v", held.CPUs)
					}
					for _, block := range held.Memory {
						if block.Bytes <= 0 {
							t.Fatalf("block %v", block)
						}
					}
				}
			}
		}
	})
}
