// Package doctor checks everything that the daemon depends on, and says what to do about each fault.
package doctor

import (
	"context"
	"slices"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
)

// Status is a check's result.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Warn means that the exporter works, with less.
	Warn Status = "warn"
	// Fail means that pods will be placed wrongly, or not at all.
	Fail Status = "fail"
	// Skip means that another fault is in the way.
	Skip Status = "skip"
)

// Check names what was looked at. Scripts may rely on these names.
type Check string

// Finding is the result of one check. Warn and Fail come with a remedy.
type Finding struct {
	Check  Check  `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Diagnosis is every finding.
type Diagnosis struct {
	Node string `json:"node"`
	// Healthy tells that no check failed.
	Healthy  bool      `json:"healthy"`
	Findings []Finding `json:"findings"`
}

func (c Check) ok(detail string) Finding           { return Finding{c, OK, detail, ""} }
func (c Check) skip(detail string) Finding         { return Finding{c, Skip, detail, ""} }
func (c Check) warn(detail, remedy string) Finding { return Finding{c, Warn, detail, remedy} }
func (c Check) fail(detail, remedy string) Finding { return Finding{c, Fail, detail, remedy} }

// examination is one run of the checks.
type examination struct {
	*config.Config
	camera *snapshot.Camera
	// snapshot and report are nil if scanErr is not.
	snapshot *snapshot.Snapshot
	report   *accounting.Report
	scanErr  error
	// stored is nil if there is no object to be had.
	stored *v1alpha2.NodeResourceTopology
}

// Examine runs every check. It changes nothing.
func Examine(ctx context.Context, cfg *config.Config, camera *snapshot.Camera) Diagnosis {
	e := examination{Config: cfg, camera: camera}
	// Only waiting tells a doubt that lasts from the short ones in every pod's life.
	e.snapshot, e.stored, e.scanErr = camera.TakeWithin(ctx, ledger.OverdueAfter)
	if e.scanErr == nil {
		e.report = e.snapshot.Report()
	}
	findings := slices.Concat(
		e.checkSettings(),
		[]Finding{e.checkSocket(), e.checkSysfs()},
		e.checkPolicies(ctx),
		e.checkRelay(),
		[]Finding{e.checkStateFiles(), e.checkNotifyFile()},
		e.checkPlugins(),
		e.checkPods(),
		e.checkCluster(ctx),
	)
	hasFailure := slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == Fail })
	return Diagnosis{Node: cfg.NodeName, Healthy: !hasFailure, Findings: findings}
}

// Print shows the findings, each remedy below its own.
func (d Diagnosis) Print(out screen.Screen) {
	styles := map[Status]screen.Style{OK: screen.Green, Warn: screen.Yellow, Fail: screen.Red, Skip: screen.Dim}
	var rows []screen.Row
	counts := map[Status]int{}
	for _, finding := range d.Findings {
		counts[finding.Status]++
		rows = append(rows, screen.Row{{Text: string(finding.Status), Style: styles[finding.Status]}, {Text: string(finding.Check)}, {Text: finding.Detail}})
		if finding.Remedy != "" {
			rows = append(rows, screen.Row{{}, {}, {Text: "→ " + finding.Remedy, Style: screen.Bold}})
		}
	}
	out.Table([]string{"STATUS", "CHECK", "FINDING"}, rows)
	out.Section("Node " + d.Node + ": " + screen.Count(counts[Fail], "failure") + ", " + screen.Count(counts[Warn], "warning"))
}
