package nodecheck

import (
	"fmt"
	"os"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/sysfs"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

const (
	settingsCheck Check = "settings"
	sysfsCheck    Check = "sysfs"
	pluginCheck   Check = "device plugins"
	notifyCheck   Check = "notification file"
)

func (e *examination) checkSettings() []Result {
	var findings []Result
	for _, warning := range e.Warnings {
		findings = append(findings, settingsCheck.warn(warning, "Correct the exporter's config file."))
	}
	return findings
}

func (e *examination) checkSysfs() Result {
	machine, err := sysfs.Read(e.SysfsRoot)
	if err != nil {
		return sysfsCheck.fail(err.Error(), "Mount the host's /sys, and point --sysfs at it.")
	}
	var cpus []int
	for _, zone := range machine.Zones {
		cpus = append(cpus, zone.CPUs...)
	}
	if e.snapshot != nil {
		for _, cpu := range e.snapshot.Reading.Allocatable.CPUs {
			if !slices.Contains(cpus, cpu) {
				return sysfsCheck.fail(fmt.Sprintf("the kubelet offers CPU %d, which %s does not show online", cpu, e.SysfsRoot),
					"Point --sysfs at this host's /sys; or, if CPUs were taken offline, drain the node and restart the kubelet.")
			}
		}
	}
	return sysfsCheck.ok(e.SysfsRoot + " shows " + units.Count(len(machine.Zones), "zone") + " and " + units.Count(len(cpus), "CPU"))
}

func (e *examination) checkNotifyFile() Result {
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

func (e *examination) checkPlugins() []Result {
	if e.report == nil {
		return nil
	}
	listed := e.report.Listed()
	dead := health.DeadPlugins(e.report.Inventory, listed, listed)
	// The daemon also remembers a plugin that died more than five minutes ago.
	isKnownFailure := func(f health.Finding) bool { return f.Fault == health.DeadDevicePlugin && f.IsFailure }
	switch {
	case len(dead) == 0:
		return []Result{pluginCheck.ok("none is dead")}
	case dead[0].IsFailure || e.stored != nil && slices.ContainsFunc(nrt.Read(e.stored).Status.Findings, isKnownFailure):
		return []Result{pluginCheck.fail(dead[0].Detail, dead[0].Fault.Remedy())}
	}
	return []Result{pluginCheck.warn(dead[0].Detail, dead[0].Fault.Remedy())}
}
