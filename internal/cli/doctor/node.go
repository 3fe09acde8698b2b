package doctor

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/sysfs"
)

const (
	settingsCheck Check = "settings"
	sysfsCheck    Check = "sysfs"
	cpuCheck      Check = "CPU manager"
	memoryCheck   Check = "memory manager"
	notifyCheck   Check = "notification file"
)

func (e *examination) checkSettings() []Finding {
	var findings []Finding
	for _, warning := range e.Warnings {
		findings = append(findings, settingsCheck.warn(warning, "Correct the exporter's config file."))
	}
	return findings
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
		checkTopologyPolicy(policy, e.Scheduler),
		e.checkManager(cpuCheck, cpuOff, "cpuManagerPolicy: static and reservedSystemCPUs", node.CPUFile),
		e.checkManager(memoryCheck, memoryOff, "memoryManagerPolicy: Static and reservedMemory", node.MemoryFile),
	}
}

func (e *examination) checkManager(check Check, off bool, settings string, state node.StateFile) Finding {
	remedy := fmt.Sprintf("Drain the node, set %s in the kubelet's configuration, remove %s and restart it.", settings, state)
	switch {
	case off && !e.Scheduler.NeedsEveryResource():
		return check.warn("off: the resource is left out of the object, and is not aligned with a pod's devices", remedy)
	case off:
		return check.fail("off: nothing is pinned, so all is published as free and the numbers do not move", remedy)
	case e.snapshot == nil || e.snapshot.Verdict.Incomplete != nil:
		return check.skip("needs a reading")
	}
	return check.ok("on")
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
