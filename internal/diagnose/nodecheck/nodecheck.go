// Package nodecheck has the checks of `doctor NODE`. They run on the node, look at everything that the daemon depends on,
// and give a remedy for each fault. Start at Examine, which lists them in order.
package nodecheck

import (
	"context"
	"slices"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Status is a check's result.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Warn means that the exporter works, but some feature or some accuracy is lost.
	Warn Status = "warn"
	// Fail means that pods will be placed wrongly, or not at all.
	Fail Status = "fail"
	// Skip means that the check could not run, because of a fault that another check reports.
	Skip Status = "skip"
)

// Check names what was looked at. Scripts may rely on these names.
type Check string

// Result is the outcome of one check. Warn and Fail come with a remedy.
type Result struct {
	Check  Check  `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Diagnosis has the results of all checks on one node.
type Diagnosis struct {
	Node string `json:"node"`
	// Healthy tells that no check failed.
	Healthy  bool     `json:"healthy"`
	Findings []Result `json:"findings"`
}

func (c Check) ok(detail string) Result           { return Result{c, OK, detail, ""} }
func (c Check) skip(detail string) Result         { return Result{c, Skip, detail, ""} }
func (c Check) warn(detail, remedy string) Result { return Result{c, Warn, detail, remedy} }
func (c Check) fail(detail, remedy string) Result { return Result{c, Fail, detail, remedy} }

// examination is one run of the checks.
type examination struct {
	*config.Config
	collector *snapshot.Collector
	// snapshot and report are nil if the scan failed. scanErr then says why.
	snapshot *snapshot.Snapshot
	report   *node.Report
	scanErr  error
	// stored is the node's object. It is nil if there is none, or if it cannot be read.
	stored *v1alpha2.NodeResourceTopology
}

// Examine runs every check. It changes nothing.
func Examine(ctx context.Context, cfg *config.Config, collector *snapshot.Collector) Diagnosis {
	e := examination{Config: cfg, collector: collector}
	// Every pod is in doubt for a moment at its start. Waiting this long shows which doubts last.
	e.snapshot, e.stored, e.scanErr = collector.TakeWithin(ctx, node.OverdueAfter)
	if e.scanErr == nil {
		e.report = e.snapshot.Report()
	}
	findings := slices.Concat(
		e.checkSettings(),
		[]Result{e.checkSocket(), e.checkSysfs()},
		e.checkPolicies(ctx),
		e.checkNextStart(),
		e.checkRelay(),
		[]Result{e.checkStateFiles(), e.checkNotifyFile()},
		e.checkPlugins(),
		e.checkPods(),
		e.checkCluster(ctx),
	)
	hasFailure := slices.ContainsFunc(findings, func(f Result) bool { return f.Status == Fail })
	return Diagnosis{Node: cfg.NodeName, Healthy: !hasFailure, Findings: findings}
}
