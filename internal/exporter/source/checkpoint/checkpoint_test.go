package checkpoint

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

var files = testfiles.Tree{
	string(node.CPUFile): `{"policyName":"static","entries":{"uid":{"app":"1","setup":"1-3"}},"newField":[1]}`,
	string(node.MemoryFile): `{"policyName":"Static","entries":{"uid":{"setup":[
		{"numaAffinity":[1,0],"type":"memory","size":5},{"numaAffinity":[0],"type":"hugepages-2Mi","size":0}]}}}`,
	string(node.DeviceFile): `{"Data":{"PodDeviceEntries":[
		{"PodUID":"uid","ContainerName":"setup","ResourceName":"example.com/nic",
		"DeviceIDs":{"1":["b"],"-1":["a"]},"AllocResp":"c2VjcmV0"}]}}`,
}

func TestReadJoinsTheThreeFiles(t *testing.T) {
	state := Read(files.Write(t))
	want := []node.ContainerResources{
		{Name: "app", Resources: node.Resources{CPUs: []int{1}}},
		{Name: "setup", Resources: node.Resources{
			CPUs:    []int{1, 2, 3},
			Memory:  []node.MemoryBlock{{Resource: "hugepages-2Mi", Zones: []int{0}}, {Resource: "memory", Bytes: 5, Zones: []int{0, 1}}},
			Devices: nodetest.NICs(node.NoZone, "a").Union(nodetest.NICs(1, "b")),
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
		`{"policyName":"static","entr`: "unexpected end",
		`{"data":"{}"}`:                "unknown format",
		`{"policyName":"static","entries":{"uid":{"app":"0-4000000000"}}}`:        "limit of id",
		`{"policyName":"static","entries":{"uid":{` + wide.String() + `"z":""}}}`: "limit of 262144 CPUs",
		strings.Repeat(" ", maxBytes+1):                                           "limit of 64 MiB",
	} {
		tree := maps.Clone(files)
		tree[string(node.CPUFile)] = content
		state := Read(tree.Write(t))
		if len(state.Problems) != 1 || !strings.Contains(state.Problems[0], cause) ||
			!strings.Contains(state.Problems[0], string(node.CPUFile)) {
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

func TestContentUnderDataWinsOverTheOuterKeys(t *testing.T) {
	wrapped := maps.Clone(files)
	for _, file := range []node.StateFile{node.CPUFile, node.MemoryFile} {
		wrapped[string(file)] = fmt.Sprintf(`{"policyName":"old","entries":{"gone":{}},"data":%q,"dataChecksum":1}`, files[string(file)])
	}
	if diff := cmp.Diff(Read(files.Write(t)), Read(wrapped.Write(t))); diff != "" {
		t.Error(diff)
	}
}

func TestPodLevelEntriesAndLeaks(t *testing.T) {
	state := Read(testfiles.Tree{
		string(node.CPUFile): `{"policyName":"static","defaultCpuSet":"0-1,7","entries":{"uid":{"app":"2"}},
			"podEntries":{"uid":{"cpuSet":"2-3"}}}`,
		string(node.MemoryFile): `{"policyName":"Static",
			"podEntries":{"uid":{"memoryBlocks":[{"numaAffinity":[1],"type":"memory","size":9}]}}}`,
	}.Write(t))
	want := []node.ContainerResources{
		{Resources: node.Resources{CPUs: []int{2, 3}, Memory: []node.MemoryBlock{{Resource: "memory", Bytes: 9, Zones: []int{1}}}}},
		{Name: "app", Resources: node.Resources{CPUs: []int{2}}},
	}
	if diff := cmp.Diff(want, state.Pods["uid"]) + cmp.Diff([]int{0, 1, 2, 3, 7}, state.UnleakedCPUs); diff != "" {
		t.Error(diff)
	}
}

func TestDamagedFileKeepsWhatItLastSaid(t *testing.T) {
	for name, good := range files {
		for damage, content := range map[string]string{
			"empty": "", "half written": good[:len(good)/2], "garbage": "\x00\xff", "removed": "",
		} {
			t.Run(name+" "+damage, func(t *testing.T) {
				dir := files.Write(t)
				reader, path := NewReader(dir), filepath.Join(dir, name)
				before, _ := reader.Read()
				testfiles.Must(t, os.WriteFile(path, []byte(content), 0o600))
				if damage == "removed" {
					testfiles.Must(t, os.Remove(path))
				}
				during, _ := reader.Read()
				if !cmp.Equal(before.Pods, during.Pods) || during.IsCurrent(node.StateFile(name)) || len(during.Problems) != 1 {
					t.Errorf("damaged: %+v", during)
				}
				testfiles.Must(t, os.WriteFile(path, []byte(good), 0o600))
				if after, _ := reader.Read(); !cmp.Equal(before, after) {
					t.Errorf("repaired: %+v", after)
				}
			})
		}
	}
}

func TestOnlyAnAdmissionExplainsANewDeviceCheckpoint(t *testing.T) {
	dir := files.Write(t)
	reader := NewReader(dir)
	reader.Read()
	const entry = `{"PodUID":"new","ContainerName":"app","ResourceName":"example.com/nic","DeviceIDs":{"0":["c"]}}`
	for _, step := range []struct {
		content string
		want    bool
	}{
		{`{"Data":{"PodDeviceEntries":[` + entry + `]}}`, false},
		{`{"Data":{"PodDeviceEntries":[` + entry + `]},"Checksum":1}`, true},
		{`{"Data":{"PodDeviceEntries":[` + strings.Replace(entry, "new", "newer", 1) + `],"RegisteredDevices":{"example.com/nic":["c"]}}}`,
			true},
	} {
		testfiles.Must(t, os.WriteFile(filepath.Join(dir, string(node.DeviceFile)), []byte(step.content), 0o600))
		if _, change := reader.Read(); (change == PluginsChanged) != step.want || change == Unchanged {
			t.Errorf("%s: the change is %d", step.content, change)
		}
		if _, change := reader.Read(); change != Unchanged {
			t.Errorf("%s: the change is %d at the second reading", step.content, change)
		}
	}
}

func FuzzEntriesAreSane(f *testing.F) {
	for _, content := range files {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, parse := range []func([]byte) (*content, error){parseCPUState, parseMemoryState, parseDeviceState} {
			if parsed, err := parse(data); err == nil {
				for _, held := range parsed.entries {
					if n := len(held.CPUs); n > 0 && (held.CPUs[0] < 0 || held.CPUs[n-1] > cpulist.MaxID) {
						t.Fatalf("CPUs %v", held.CPUs)
					}
					for _, block := range held.Memory {
						if block.Bytes < 0 {
							t.Fatalf("block %v", block)
						}
					}
				}
			}
		}
	})
}
