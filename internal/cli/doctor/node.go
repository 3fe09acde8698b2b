package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/checkpoint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/sysfs"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/podres"
)

const (
	settingsCheck Check = "settings"
	socketCheck   Check = "socket"
	sysfsCheck    Check = "sysfs"
	configCheck   Check = "kubelet config"
	policyCheck   Check = "topology policy"
	cpuCheck      Check = "CPU manager"
	memoryCheck   Check = "memory manager"
	stateCheck    Check = "state files"
	notifyCheck   Check = "notification file"
)

func (e *examination) checkSettings() []Finding {
	var findings []Finding
	for _, warning := range e.Warnings {
		findings = append(findings, settingsCheck.warn(warning, "Correct the exporter's config file."))
	}
	return findings
}

func (e *examination) checkSocket() Finding {
	const mountTheDirectory = "Mount the socket's directory, pod-resources, and never the socket itself."
	if _, isMounted := mountSource(e.Socket); isMounted {
		return socketCheck.fail(e.Socket+" is mounted as a file, so it dies at the kubelet's next restart", mountTheDirectory)
	}
	call, failed := errors.AsType[*podres.CallError](e.scanErr)
	switch {
	case !failed && e.snapshot == nil:
		// The scan asks the kubelet first, and failed later.
		return socketCheck.ok(e.Socket + " answers")
	case !failed && e.snapshot.Verdict.Torn != nil:
		return socketCheck.fail(e.snapshot.Verdict.Torn.Error(), "Wait if the kubelet is starting; otherwise read its log.")
	case !failed && len(e.snapshot.Verdict.Lost) > 0:
		return socketCheck.fail(fmt.Sprintf("the kubelet does not list pod %s, which the API shows as live, so the fingerprint cannot match", e.snapshot.Verdict.Lost[0].Name),
			"Delete that pod, or restart the kubelet; and check that --hostname names this node.")
	case !failed:
		return socketCheck.ok(e.Socket + " lists " + screen.Count(len(e.snapshot.Reading.Listed), "pod"))
	case errors.Is(call, fs.ErrNotExist):
		return socketCheck.fail(call.Error(), "Mount the kubelet's pod-resources directory, and point --podresources-socket or --kubelet-dir at it.")
	case errors.Is(call, fs.ErrPermission):
		return socketCheck.fail(call.Error(), "Run as uid 0 and, under SELinux, with the type container_device_plugin_t.")
	case errors.Is(call, syscall.ECONNREFUSED):
		return socketCheck.fail(call.Error(), "Start the kubelet. "+mountTheDirectory)
	}
	return socketCheck.fail(call.Error(), "Check that this is the podresources socket of a kubelet 1.28 or later, and read the kubelet's log.")
}

func (e *examination) checkSysfs() Finding {
	machine, err := sysfs.Read(e.SysfsRoot)
	if err != nil {
		return sysfsCheck.fail(err.Error(), "Mount the host's /sys, and point --sysfs at it.")
	}
	var cpus []int
	for _, zone := range machine.Zones {
		cpus = append(cpus, zone.CPUs...)
	}
	slices.Sort(cpus)
	if e.snapshot != nil {
		for _, cpu := range e.snapshot.Reading.Allocatable.CPUs {
			if _, known := slices.BinarySearch(cpus, cpu); !known {
				return sysfsCheck.fail(fmt.Sprintf("the kubelet offers CPU %d, which %s does not show online", cpu, e.SysfsRoot),
					"Point --sysfs at this host's /sys; or, if CPUs were taken offline, restart the kubelet.")
			}
		}
	}
	return sysfsCheck.ok(e.SysfsRoot + " shows " + screen.Count(len(machine.Zones), "zone") + " and " + screen.Count(len(cpus), "CPU"))
}

func (e *examination) checkPolicies(ctx context.Context) []Finding {
	policy, err := e.camera.Policy(ctx)
	cpuOff, memoryOff := policy.CPU == node.CPUNone, policy.Memory == node.MemoryNone
	// What the kubelet does counts for more than what its file says.
	if e.snapshot != nil {
		cpuOff, memoryOff = e.snapshot.Verdict.CPUOff, e.snapshot.Verdict.MemoryOff
	}
	return []Finding{
		e.checkConfig(policy, err),
		checkTopologyPolicy(policy),
		e.checkManager(cpuCheck, cpuOff, "cpuManagerPolicy: static and reservedSystemCPUs", node.CPUFile),
		e.checkManager(memoryCheck, memoryOff, "memoryManagerPolicy: Static and reservedMemory", node.MemoryFile),
	}
}

func (e *examination) checkConfig(policy node.Policy, err error) Finding {
	source, _ := mountSource(e.KubeletConfigFile)
	switch {
	case errors.Is(err, kubeletconfig.ErrKubeconfig):
		return configCheck.fail(err.Error(), "Point --kubelet-config-file at the file that the kubelet's --config flag names.")
	case err != nil && e.Configz != "":
		return configCheck.fail(err.Error(), "Grant get on nodes/configz, and give the kubelet's CA with --kubelet-ca-file.")
	case err != nil:
		return configCheck.fail(err.Error(), "Mount a valid kubelet configuration at --kubelet-config-file, or use --kubelet-configz=auto.")
	case e.Configz == "" && strings.HasSuffix(source, "//deleted"):
		return configCheck.warn(e.KubeletConfigFile+" is mounted as a single file, and the host's has since been replaced", "Restart the exporter's pod.")
	}
	return configCheck.ok("read from " + policy.Source)
}

func checkTopologyPolicy(policy node.Policy) Finding {
	switch policy.Topology {
	case node.SingleNUMANode:
		return policyCheck.ok(strings.TrimSuffix(fmt.Sprintf("%s, scope %s", policy.Topology, policy.Scope), ", scope "))
	case "":
		return policyCheck.fail("unknown, so the scheduler does not filter this node", "Make the kubelet's configuration readable, or set --topology-manager-policy and --topology-manager-scope.")
	default:
		return policyCheck.fail(string(policy.Topology)+", on which the scheduler does not filter", "Set topologyManagerPolicy: single-numa-node in the kubelet's configuration, and restart it.")
	}
}

func (e *examination) checkManager(check Check, off bool, settings string, state node.StateFile) Finding {
	switch {
	case off:
		return check.fail("off: nothing is pinned, so all is published as free and the numbers do not move",
			fmt.Sprintf("Drain the node, set %s in the kubelet's configuration, remove %s and restart it.", settings, state))
	case e.snapshot == nil || e.snapshot.Verdict.Torn != nil:
		return check.skip("needs a reading")
	}
	return check.ok("on")
}

func (e *examination) checkStateFiles() Finding {
	const mountIt = "Mount the kubelet's directory (chart value kubelet.mountDir), or point --kubelet-dir at it."
	state := checkpoint.Read(e.KubeletDir)
	if len(state.Problems) > 0 {
		return stateCheck.warn(strings.Join(state.Problems, "; "), "Run as uid 0. If the kubelet is newer than the exporter, upgrade the exporter.")
	}
	if e.snapshot != nil {
		if atRisk := accounting.AtRisk(e.snapshot.Input); len(atRisk) > 0 {
			return stateCheck.fail(fmt.Sprintf("not in %s, while init containers of %v may hold resources that are published as free", e.KubeletDir, atRisk), mountIt)
		}
	}
	if len(state.Read) == 0 {
		return stateCheck.warn("not in "+e.KubeletDir+", so what an init container holds beyond its pod's other containers is not counted", mountIt)
	}
	return stateCheck.ok(fmt.Sprintf("%s read in %s", screen.Count(len(state.Read), "file"), e.KubeletDir))
}

func (e *examination) checkNotifyFile() Finding {
	if e.NotifyFile == "" {
		return notifyCheck.ok("none is set, and none is needed")
	}
	info, err := os.Stat(e.NotifyFile)
	switch {
	case err != nil:
		return notifyCheck.warn(err.Error(), "Start the daemon, which creates it, and mount its directory writable.")
	case !info.Mode().IsRegular():
		return notifyCheck.fail(e.NotifyFile+" is not a regular file", "Remove it, and mount the directory above it instead.")
	}
	return notifyCheck.ok(e.NotifyFile + " exists")
}
