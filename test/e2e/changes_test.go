//go:build e2e

package e2e

import (
	"encoding/base64"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/startup"
	rtenode "github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/devices"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/recording"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/restarts"
)

var triesChanges = flag.Bool("changes", false, "run TestPreflightOfChanges")

const (
	mainConfig   = "/var/lib/kubelet/config.yaml"
	configHeader = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
	alphaGate    = "featureGates: {CPUManagerPolicyAlphaOptions: true}\n"
)

// dropInChanges returns drop-ins that the kubelet is expected to refuse, and as many that it is expected to take.
// The test relies on neither: it records what the kubelet does.
func dropInChanges(random *rand.Rand) (refused, taken []string) {
	cpuOptions := func(options string) string { return "cpuManagerPolicyOptions: {" + options + "}\n" }
	zoneLimit := func(limit string) string {
		return "topologyManagerPolicyOptions: {max-allowable-numa-nodes: '" + limit + "'}\n"
	}
	refused = []string{
		"topologyManagerScope: " + pick(random, "Pod", "POD", "pods"),
		"topologyManagerPolicy: " + pick(random, "single-numa", "Restricted", "besteffort"),
		pick(random, "cpuManagerPolicy: Static", "memoryManagerPolicy: static"),
		"reservedSystemCPUs: " + pick(random, "0-2", "0-3"),
		cpuOptions(pick(random, "full-pcpu-only", "fullPCPUsOnly") + ": 'true'"),
		cpuOptions("align-by-socket: '"+pick(random, "true", "false")+"'") + "topologyManagerPolicy: restricted",
		cpuOptions("align-by-socket: 'true'") + alphaGate,
		cpuOptions("distribute-cpus-across-cores: 'true', "+pick(random, "full-pcpus-only", "distribute-cpus-across-numa")+": 'true'") +
			alphaGate,
		zoneLimit(pick(random, "true", "2", "7")),
		cpuOptions("strict-cpu-reservation: 'true'"),
		pick(random, "systemReserved", "kubeReserved") + ": {memory: 512Mi}",
		"reservedMemory: [{numaNode: 0, limits: {memory: 256Mi}}, {numaNode: 1, limits: {memory: 256Mi}}]",
		pick(random, cpuOptions("full-pcpus-only: true"), "reservedSystemCPUs: 0"),
		"topologyManagerScope: container\ntopologyManagerScope: container",
	}
	taken = []string{
		"topologyManagerPolicy: restricted",
		"topologyManagerPolicy: best-effort\ntopologyManagerScope: pod",
		"topologyManagerPolicy: none\ntopologyManagerPolicyOptions: {no-such-option: 'true'}",
		"topologyManagerScope: pod",
		cpuOptions("full-pcpus-only: 'true'"),
		"reservedSystemCPUs: 0," + pick(random, "6", "7"),
		"reservedSystemCPUs: ''\nkubeReserved: {cpu: " + pick(random, "200m", "500m") + "}",
		cpuOptions("align-by-socket: 'true'") + alphaGate + "topologyManagerPolicy: restricted",
		cpuOptions("distribute-cpus-across-numa: 'true'"),
		zoneLimit(pick(random, "8", "16")),
		"systemReserved: {memory: 312Mi}\nkubeReserved: {memory: 100Mi}",
		"maxPods: " + pick(random, "20", "250"),
		"# Saved on Windows.\r\ntopologyManagerPolicy: best-effort\r\n---\r\n",
	}
	shuffle(random, refused)
	shuffle(random, taken)
	// The last drop-in stays while the main file is changed, so it must override none of those changes.
	taken = append(taken, "containerLogMaxSize: 20Mi")
	for i := range taken {
		refused[i], taken[i] = configHeader+refused[i], configHeader+taken[i]
	}
	return refused, taken
}

// mainChanges is dropInChanges for the main file. There, a key that stands twice counts with its last value.
func mainChanges(random *rand.Rand, base string) (refused, taken []string) {
	refused = []string{
		base + pick(random, "memoryManagerPolicy: None", "cpuManagerPolicy: none"),
		base + "evictionHard: {memory.available: " + pick(random, "5%", "200Mi") + "}",
		base + "reservedSystemCPUs: ''\nkubeReserved: {cpu: 3500m}",
		base + "featureGates: {NoSuchGate: true}",
		base + "imageGCHighThresholdPercent: " + pick(random, "70", "120"),
		"---\n# An empty document.\n---\n" + base,
	}
	taken = []string{
		base + "topologyManagerPolcy: restricted",
		base + "serializeImagePulls: false",
		base + "evictionHard: {memory.available: 50Mi}\nsystemReserved: {memory: 462Mi}",
		base + "topologyManagerScope: pod",
		base + "cpuManagerPolicyOptions: {distribute-cpus-across-cores: 'true'}\n" + alphaGate,
	}
	shuffle(random, refused)
	shuffle(random, taken)
	return refused, append(taken, "\ufeff"+strings.ReplaceAll(base, "\n", "\r\n"))
}

func shuffle(random *rand.Rand, list []string) {
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

// changeRun is the state of TestPreflightOfChanges.
type changeRun struct {
	*testing.T
	cases []restarts.Case
	// running has the pods that live, and created counts all that were made.
	running []*corev1.Pod
	created int
}

// TestPreflightOfChanges is part of `make test-preflight`. It asks preflight about 40 changes of the kubelet's
// configuration and about a reboot, and then makes each of them.
func TestPreflightOfChanges(t *testing.T) {
	if !*triesChanges {
		t.Skip("run it with `make test-preflight`")
	}
	installChart(t)
	startDevicePlugin(t)
	t.Cleanup(func() { kubectl(t, "delete", "pods", "--all", "--namespace", workloadNamespace) })
	random := rand.New(rand.NewPCG(*streamSeed, 1))
	r := &changeRun{T: t}
	refused, taken := dropInChanges(random)
	r.tryPairs(waitingDropIn, configHeader, refused, taken)
	base := guest(t, "cat "+mainConfig)
	refused, taken = mainChanges(random, base)
	r.tryPairs(mainConfig, base, refused, taken)
	r.reboot()
}

// tryPairs tries a refused change and then one that is taken. A refused start changes nothing on the node, so one
// snapshot serves for both: it has one of the two on disk, and preflight is given the other as a candidate.
func (r *changeRun) tryPairs(path, lastGood string, refused, taken []string) {
	for i := range refused {
		r.renewPods()
		onDisk := []string{refused[i], taken[i]}[i%2]
		saved := r.snapshotWith(path, onDisk)
		guest(r.T, "service stop kubelet")
		for j, content := range []string{refused[i], taken[i]} {
			c := restarts.Case{Snapshot: saved}
			if content != onDisk && path == mainConfig {
				c.Main = content
			} else if content != onDisk {
				c.DropIn = content
			}
			c.Refusal = r.startKubelet(path, content)
			if c.Refusal == "" {
				c.Killed = countDead(r.T, r.running...)
				lastGood = content
			}
			r.record(c, content[max(0, len(content)-100):])
			switch {
			case j == 0 && c.Refusal == "":
				onDisk = taken[i]
				saved = r.snapshotWith(path, onDisk)
				guest(r.T, "service stop kubelet")
			case j == 1 && c.Refusal != "":
				if refusal := r.startKubelet(path, lastGood); refusal != "" {
					r.Fatalf("the kubelet no longer starts as it did: %s", refusal)
				}
			}
		}
	}
}

func (r *changeRun) reboot() {
	r.renewPods()
	c := restarts.Case{Snapshot: r.snapshotWhere(func(config *rtenode.KubeletConfig) bool { return config.Unread == "" }), Reboot: true}
	logged := strings.TrimSpace(guest(r.T, "wc -c </var/log/kubelet.log"))
	must(r.T, node.Reboot(deadline(r.T)))
	pluginRuns = false
	c.Refusal = guest(r.T, "logged="+logged+"\n"+awaitStart)
	if c.Refusal == "" {
		c.Killed = countDead(r.T, r.running...)
	}
	r.record(c, "a reboot")
	startDevicePlugin(r.T)
}

// renewPods keeps two pods with devices running: one on a whole core, and one whose containers are on both zones.
func (r *changeRun) renewPods() {
	whole := newPod("whole", "cpu=2", "memory=64Mi", devices.NIC+"=1")
	split := newPod("split", "cpu=1", "memory=64Mi")
	split.Spec.Containers = append(split.Spec.Containers, container("second", "cpu=2", "memory=64Mi", devices.NIC+"=1"))
	for _, pod := range []*corev1.Pod{whole, split} {
		if slices.ContainsFunc(r.running, func(other *corev1.Pod) bool { return strings.HasPrefix(other.Name, pod.Name) }) {
			continue
		}
		r.created++
		pod.Name += fmt.Sprint("-", r.created)
		// A network of its own would cost the emulated node seconds.
		pod.Spec.HostNetwork = true
		r.running = append(r.running, offerPods(r.T, pod)...)
	}
}

func writeInGuest(path, content string) string {
	return "echo " + base64.StdEncoding.EncodeToString([]byte(content)) + " | base64 -d >" + path + ".new\nmv " + path +
		".new " + path + "\n"
}

// snapshotWith writes a file, and returns the first snapshot that has it.
func (r *changeRun) snapshotWith(path, content string) []byte {
	guest(r.T, writeInGuest(path, content))
	parse := startup.ParseDropIn
	if path == mainConfig {
		parse = startup.ParseMain
	}
	want := parse(path, []byte(content))
	isWanted := func(file rtenode.ConfigFile) bool {
		return file.Path == path && file.Problem == want.Problem && tokens(file.Content) == tokens(want.Content)
	}
	return r.snapshotWhere(func(config *rtenode.KubeletConfig) bool {
		return config.Main != nil && isWanted(*config.Main) || slices.ContainsFunc(config.DropIns, isWanted)
	})
}

// tokens drops the indentation that a snapshot adds.
func tokens(content []byte) string { return strings.Join(strings.Fields(string(content)), "") }

func (r *changeRun) snapshotWhere(isWanted func(*rtenode.KubeletConfig) bool) []byte {
	for ctx := deadline(r.T); ; {
		must(r.T, ctx.Err())
		// This fails while a kubelet that has just started does not serve the exporter's pod yet.
		saved, err := try(r.T, "sh", "-ec", "kubectl nrt inspect "+realnode.Name+" --save - 2>/dev/null")
		if err != nil {
			continue
		}
		taken, err := snapshot.Decode([]byte(saved))
		must(r.T, err)
		if isWanted(taken.Reading.Config) {
			return []byte(saved)
		}
	}
}

// awaitStart prints the last error of a kubelet that exits, or nothing once it is past its managers' start.
// It reads the log from the byte $logged on.
const awaitStart = `pid=$(cat /run/kubelet.pid)
until tail -c +$((logged+1)) /var/log/kubelet.log | grep -q 'Starting Kubelet Plugin Manager'; do
  if ! [ -e /proc/$pid/exe ]; then
    echo "exited: $(tail -c +$((logged+1)) /var/log/kubelet.log | grep -e 'command failed' -e 'Failed to start' | tail -n 1 | cut -c 1-500)"
    break
  fi
  sleep 0.5
done`

// startKubelet starts the kubelet with a file's content, and returns why it exited, or "" if it runs.
func (r *changeRun) startKubelet(path, content string) string {
	script := writeInGuest(path, content) + "logged=$(wc -c </var/log/kubelet.log)\nservice start kubelet\n" + awaitStart
	return strings.TrimSpace(guest(r.T, script))
}

func (r *changeRun) record(c restarts.Case, change string) {
	r.cases = append(r.cases, c)
	must(r.T, recording.Save(tool(fmt.Sprintf("e2e/logs/changes-%d.json.gz", *streamSeed)), r.cases))
	answer, err := c.Ask()
	if err != nil {
		r.Errorf("change %d: %v", len(r.cases), err)
	}
	r.Logf("change %d, %q\npreflight: %s\nkubelet: killed %v %s", len(r.cases), change, answer.Summary(), c.Killed, c.Refusal)
	r.running = slices.DeleteFunc(r.running, func(pod *corev1.Pod) bool {
		_, wasKilled := c.Killed[pod.Name]
		return wasKilled
	})
}
