package property

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/utils/cpuset"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

var stateFiles = []string{"device-plugins/kubelet_internal_checkpoint", "cpu_manager_state", "memory_manager_state"}

func (w *world) writeSysfs() {
	for zone := range w.zones {
		dir := fmt.Sprintf("sys/devices/system/node/node%d/", zone)
		w.writeFile(dir+"cpulist", cpuset.New(span(zone*cpusPerZone, cpusPerZone)...).String())
		w.writeFile(dir+"meminfo", fmt.Sprintf("Node %d MemTotal: 1 kB", zone))
		w.writeFile(dir+"distance", strings.TrimSpace(strings.Repeat("10 ", w.zones)))
	}
}

// writeFile tells whether the content is new.
func (w *world) writeFile(name, content string) bool {
	if last, exists := w.written[name]; exists && last == content {
		return false
	}
	if w.written == nil {
		w.written = map[string]string{}
	}
	w.written[name] = content
	path := filepath.Join(w.dir, name)
	testfiles.Must(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	testfiles.Must(w.t, os.WriteFile(path, []byte(content), 0o600))
	return true
}

func (w *world) writeStateFiles() {
	if !w.hasStateFiles {
		return
	}
	changed := false
	for i, content := range []string{w.deviceState(), w.inLayout(w.cpuState()), w.inLayout(w.memoryState())} {
		if damaged, isDamaged := w.damage[stateFiles[i]]; isDamaged {
			content = content[:len(content)*damaged/4]
		}
		changed = w.writeFile(stateFiles[i], content) || changed
	}
	if changed {
		w.fire(notification.Kubelet)
	}
}

func (w *world) inLayout(state string) string {
	if w.newLayout {
		return fmt.Sprintf(`{"data":%q,"dataChecksum":1}`, state)
	}
	return state
}

// entries joins what entry returns for each pod, where that is not empty.
func (w *world) entries(entry func(*pod) string) string {
	var all []string
	for _, p := range w.pods {
		all = append(all, entry(p))
	}
	return strings.Join(slices.DeleteFunc(all, func(text string) bool { return text == "" }), ",")
}

func (w *world) cpuState() string {
	shared := cpuset.New(span(0, w.zones*cpusPerZone)...)
	entries := w.entries(func(p *pod) string {
		if p.inCPUFile || p.isLeaking {
			shared = shared.Difference(cpuset.New(p.cpus...))
		}
		switch {
		case !p.inCPUFile || p.wantCPUs == 0:
			return ""
		case p.initCPUs > 0:
			return fmt.Sprintf(`%q:{"app":%q,"init":%q}`, p.uid, cpuset.New(p.cpus[:p.wantCPUs]...), cpuset.New(p.cpus...))
		}
		return fmt.Sprintf(`%q:{"app":%q}`, p.uid, cpuset.New(p.cpus...))
	})
	return fmt.Sprintf(`{"policyName":"static","defaultCpuSet":%q,"entries":{%s}}`, shared, entries)
}

func (w *world) memoryState() string {
	return `{"policyName":"Static","entries":{` + w.entries(func(p *pod) string {
		if !p.inOtherFiles || p.stage != admitted || !p.pinsMemory() {
			return ""
		}
		return fmt.Sprintf(`%q:{"app":[{"numaAffinity":[%d],"type":"memory","size":%d}]}`, p.uid, p.zone, p.wantMemory)
	}) + "}}"
}

func (w *world) deviceState() string {
	registered := `{"` + deviceName + `":["some"]}`
	if w.warmth != ready {
		registered = "{}"
	}
	return `{"Data":{"RegisteredDevices":` + registered + `,"PodDeviceEntries":[` + w.entries(func(p *pod) string {
		if !p.inOtherFiles || p.stage < hasDevices || p.wantDevices == 0 {
			return ""
		}
		return fmt.Sprintf(`{"PodUID":%q,"ContainerName":"app","ResourceName":%q,"DeviceIDs":{"%d":["%d"]}}`, p.uid, deviceName, p.zone, p.devices[0])
	}) + "]}}"
}
