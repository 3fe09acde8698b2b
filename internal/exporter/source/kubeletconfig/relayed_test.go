package kubeletconfig

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

var started = time.Unix(1000, 0)

// relayed reads what a relay passes on from a node with a main file and a drop-in, after change has had its way.
func relayed(t *testing.T, commandLine string, change func(*volume.Kubelet)) (Found, error) {
	kubelet := volume.Kubelet{
		Started: started,
	}
	kubelet.Main = volume.Config{
		Path: "/k.yaml", Files: []volume.File{{Path: "/k.yaml", Content: []byte(clean + cpuOptionsKey + ": {old: \"true\"}")}},
	}
	kubelet.DropIns = volume.Config{
		Path: "/k.d", Files: []volume.File{{Path: "/k.d/1.conf", Content: []byte("topologyManagerPolicy: restricted")}},
	}
	for flag := range strings.FieldsSeq(commandLine) {
		name, value, _ := strings.Cut(flag, "=")
		kubelet.Flags = append(kubelet.Flags, volume.Flag{Name: name, Value: value})
	}
	if change != nil {
		change(&kubelet)
	}
	content, err := json.Marshal(kubelet)
	testfiles.Must(t, err)
	return ReadRelayed(testfiles.Tree{volume.KubeletFile: string(content)}.Write(t), started)
}

func TestFlagsChooseTheFilesAndOverrideThem(t *testing.T) {
	old := map[string]string{"old": "true"}
	for commandLine, want := range map[string]node.Policy{
		"config=/k.yaml": {Topology: node.SingleNUMANode, CPU: node.CPUStatic, CPUOptions: old, Source: "/k.yaml"},
		"config=/k.yaml config-dir=/k.d/": {
			Topology: node.Restricted, CPU: node.CPUStatic, CPUOptions: old, Source: "/k.yaml, /k.d/1.conf",
		},
		"cpu-manager-policy=static": {Topology: node.TopologyNone, CPU: node.CPUStatic, Source: flagsSource},
		"config=/k.yaml config-dir=/k.d topology-manager-policy=none topology-manager-policy=best-effort " +
			"cpu-manager-policy-options=full-pcpus-only=true cpu-manager-policy-options=b=1 topology-manager-policy-options=c=1,d=2": {
			Topology: node.BestEffort, CPU: node.CPUStatic, Source: "/k.yaml, /k.d/1.conf, " + flagsSource,
			CPUOptions: map[string]string{
				node.FullPCPUsOnlyOption: "true", "b": "1",
			}, TopologyOptions: map[string]string{"c": "1", "d": "2"},
		},
	} {
		want.Scope, want.Memory = node.ContainerScope, node.MemoryNone
		got, err := relayed(t, commandLine, nil)
		testfiles.Must(t, err)
		if diff := cmp.Diff(want, got.Policy); diff != "" || got.Unconfirmed != nil {
			t.Errorf("%s:\n%s", commandLine, diff)
		}
	}
}

func TestWhatTheRelayCannotSeeIsSaid(t *testing.T) {
	found, err := relayed(t, "config=/k.yaml config-dir=/other", func(k *volume.Kubelet) { k.DropIns.Files = nil })
	if err != nil || found.Unconfirmed == nil || !strings.Contains(found.Unconfirmed.Remedy, "kubelet.configDir to /other") {
		t.Errorf("another drop-in directory gives %+v, %v", found, err)
	}
	found, err = relayed(t, "", func(k *volume.Kubelet) { k.FlagsProblem = "no such process" })
	if err != nil || found.Unconfirmed == nil || found.Policy.Topology != node.Restricted {
		t.Errorf("unknown flags give %+v, %v", found, err)
	}
	_, err = relayed(t, "config=/other.json", func(k *volume.Kubelet) { k.Main.Files = nil })
	testfiles.Refused(t, err, "--config=/other.json")
	_, err = relayed(t, "", func(k *volume.Kubelet) { k.FlagsProblem, k.Main.Files, k.DropIns.Files = "no such process", nil, nil })
	testfiles.Refused(t, err, "no configuration file", "no such process")
	_, err = relayed(t, "config=/k.yaml topology-manager-scope=banana", nil)
	testfiles.Refused(t, err, flagsSource, "banana")
	if _, err := relayed(t, "", func(k *volume.Kubelet) { k.Started = started.Add(-time.Hour) }); !errors.Is(err, ErrRelayBehind) {
		t.Errorf("the flags of an earlier kubelet give %v", err)
	}
}

func TestFlagsBecomeTheKeysThatTheyOverride(t *testing.T) {
	found, err := relayed(t, "config=/k.yaml reserved-cpus=0-1 max-pods=50 kube-reserved=cpu=1 kube-reserved=memory=1Gi "+
		"eviction-hard=memory.available<5% feature-gates=A=true,B=false reserved-memory=0:memory=1Gi;1:memory=2Gi", nil)
	testfiles.Must(t, err)
	got, err := json.Marshal(found.Config.Flags)
	testfiles.Must(t, err)
	const want = `{"evictionHard":{"memory.available":"5%"},"featureGates":{"A":true,"B":false},` +
		`"kubeReserved":{"cpu":"1","memory":"1Gi"},` +
		`"maxPods":50,"reservedMemory":[{"limits":{"memory":"1Gi"},"numaNode":0},{"limits":{"memory":"2Gi"},"numaNode":1}],` +
		`"reservedSystemCPUs":"0-1"}`
	if string(got) != want || !found.Config.KnowsFlags || len(found.Config.DropIns) > 0 {
		t.Errorf("%s in %+v", got, found.Config)
	}
}

func TestFilesAtTheKubeletsStartOutliveABrokenEdit(t *testing.T) {
	found, err := relayed(t, "config=/k.yaml", func(k *volume.Kubelet) {
		k.AtStart = new(k.ConfigFiles)
		k.Main.Files = []volume.File{{Path: "/k.yaml", Content: []byte("{broken")}}
	})
	if err == nil || found.Config.Main.Problem == "" || found.AtStart.Main.Problem != "" {
		t.Errorf("%v, with %+v now and %+v at the start", err, found.Config.Main, found.AtStart.Main)
	}
}
